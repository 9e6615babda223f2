//! The user's proxies. Each connects onward from a loopback address of its own, by which the front knows it.

use std::net::{IpAddr, Ipv4Addr};

use sidewire_upstream::Io;
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::net::{TcpListener, TcpSocket};
use tokio_rustls::TlsAcceptor;

pub const HOST: &str = "proxy.example.com";
/// It wants its password.
pub const OFFICE: &str = "http://me:p%40ss@proxy.example.com:3001";
pub const HOME: &str = "http://proxy.example.com:3002";
pub const SECURE: &str = "https://proxy.example.com:3003";
pub const SOCKS: &str = "socks5h://proxy.example.com:3004";
/// That of the shell which started the gateway.
pub const EARLIER: &str = "http://proxy.example.com:3005";

const NAMES: [&str; 6] = ["direct", "office", "home", "secure", "socks", "earlier"];
const PASSWORD: &str = "basic bwu6cebzcw==";

pub fn at(address: IpAddr) -> &'static str {
    let IpAddr::V4(address) = address else { panic!("{address}") };
    NAMES[usize::from(address.octets()[2])]
}

pub async fn start(tls: TlsAcceptor) {
    for number in 1..=5 {
        let (listener, tls) =
            (TcpListener::bind(("127.0.0.1", 3000 + u16::from(number))).await.unwrap(), tls.clone());
        tokio::spawn(async move {
            while let Ok((stream, _)) = listener.accept().await {
                let tls = tls.clone();
                tokio::spawn(async move {
                    match NAMES[usize::from(number)] {
                        "secure" => serve(tls.accept(stream).await?, number).await,
                        _ => serve(stream, number).await,
                    }
                });
            }
        });
    }
}

/// Every name is on 127.0.0.1, so only the port counts.
async fn serve(client: impl Io, number: u8) -> anyhow::Result<()> {
    let (mut client, name) = (BufReader::new(client), NAMES[usize::from(number)]);
    let (port, to_client, to_server) = if name == "socks" {
        (socks(&mut client).await?, b"\x05\0\0\x01\0\0\0\0\0\0".to_vec(), String::new())
    } else {
        let mut head = String::new();
        while !head.ends_with("\r\n\r\n") {
            anyhow::ensure!(client.read_line(&mut head).await? > 0);
        }
        if name == "office" && !head.to_lowercase().contains(PASSWORD) {
            let refusal = "HTTP/1.1 407 Who\r\nproxy-authenticate: Basic\r\ncontent-length: 0\r\n\r\n";
            return Ok(client.write_all(refusal.as_bytes()).await?);
        }
        assert!(
            head.contains(":8080") || !head.contains(crate::user::KEY),
            "the proxy was shown a key: {head}"
        );
        let port = head.split(' ').nth(1).unwrap().parse::<http::Uri>()?.port_u16().unwrap_or(80);
        if head.starts_with("CONNECT") {
            (port, b"HTTP/1.1 200 OK\r\n\r\n".to_vec(), String::new())
        } else {
            (port, Vec::new(), head)
        }
    };
    let socket = TcpSocket::new_v4()?;
    socket.bind((Ipv4Addr::new(127, 0, number, 1), 0).into())?;
    let mut server = socket.connect((Ipv4Addr::LOCALHOST, port).into()).await?;
    client.write_all(&to_client).await?;
    server.write_all(to_server.as_bytes()).await?;
    tokio::io::copy_bidirectional(&mut client, &mut server).await?;
    Ok(())
}

async fn socks(client: &mut impl Io) -> anyhow::Result<u16> {
    anyhow::ensure!(client.read_u8().await? == 5);
    let methods = client.read_u8().await?;
    client.read_exact(&mut vec![0; methods.into()]).await?;
    client.write_all(&[5, 0]).await?;
    let length = match client.read_u32().await? & 0xff {
        1 => 4,
        3 => client.read_u8().await?,
        _ => 16,
    };
    client.read_exact(&mut vec![0; length.into()]).await?;
    Ok(client.read_u16().await?)
}
