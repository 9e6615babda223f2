//! The least that HTTP/1.1 allows, on blocking sockets with or without TLS, and a client made of it.

use std::io::{self, BufRead, BufReader, IoSlice, Read, Write};
use std::net::TcpStream;
use std::sync::Arc;
use std::time::{Duration, Instant};

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use rustls::pki_types::ServerName;
use rustls::{ClientConfig, ClientConnection, StreamOwned};
use url::{Position, Url};

pub const KEY: &str = "sk-fake";
/// The pieces of text in a reply. Each holds one `@`.
pub const DELTAS: usize = 20;
const BUFFER: usize = 256 << 10;

pub trait Stream: Read + Write + Send {}

impl<T: Read + Write + Send> Stream for T {}

/// Below TLS, which would otherwise read 4 KB at a time.
pub struct Buffered(BufReader<TcpStream>);

impl Buffered {
    pub fn new(stream: TcpStream) -> Self {
        Self(BufReader::with_capacity(BUFFER, stream))
    }
}

impl Read for Buffered {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.0.read(buffer)
    }
}

impl Write for Buffered {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0.get_mut().write(bytes)
    }

    fn write_vectored(&mut self, slices: &[IoSlice<'_>]) -> io::Result<usize> {
        self.0.get_mut().write_vectored(slices)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

pub struct Head {
    pub first_line: String,
    /// `None` for a chunked body.
    length: Option<usize>,
}

pub struct Connection(BufReader<Box<dyn Stream>>);

impl Connection {
    pub fn new(stream: impl Stream + 'static) -> Self {
        Self(BufReader::with_capacity(BUFFER, Box::new(stream)))
    }

    fn line(&mut self) -> io::Result<String> {
        let mut line = String::new();
        match self.0.read_line(&mut line)? {
            0 => Err(io::ErrorKind::UnexpectedEof.into()),
            _ => Ok(line.trim_end().to_ascii_lowercase()),
        }
    }

    pub fn head(&mut self) -> io::Result<Head> {
        let mut head = Head { first_line: self.line()?, length: None };
        while let Some((name, value)) = self.line()?.split_once(':') {
            if name == "content-length" {
                head.length = value.trim().parse().ok();
            }
        }
        Ok(head)
    }

    pub fn body(&mut self, head: &Head, mut each: impl FnMut(&[u8])) -> io::Result<()> {
        loop {
            let size = match head.length {
                Some(length) => length,
                None => usize::from_str_radix(&self.line()?, 16).map_err(io::Error::other)?,
            };
            let mut left = size;
            while left > 0 {
                let buffered = self.0.fill_buf()?;
                let length = left.min(buffered.len());
                if length == 0 {
                    return Err(io::ErrorKind::UnexpectedEof.into());
                }
                each(&buffered[..length]);
                self.0.consume(length);
                left -= length;
            }
            if head.length.is_some() || (self.line()?.is_empty() && size == 0) {
                return Ok(());
            }
        }
    }

    pub fn write(&mut self, parts: &[&[u8]]) -> io::Result<()> {
        let mut parts: Vec<_> = parts.iter().map(|part| IoSlice::new(part)).collect();
        let mut rest = &mut parts[..];
        while !rest.is_empty() {
            let written = self.0.get_mut().write_vectored(rest)?;
            IoSlice::advance_slices(&mut rest, written);
        }
        self.0.get_mut().flush()
    }

    fn expect_success(&mut self) -> Head {
        let head = self.head().unwrap();
        assert!(head.first_line.contains(" 200"), "{}", head.first_line);
        head
    }
}

pub struct Client {
    connection: Connection,
    base: Url,
}

impl Client {
    pub fn connect(base: &Url, proxy: Option<&Url>, tls: Option<Arc<ClientConfig>>) -> Self {
        let stream = TcpStream::connect(("127.0.0.1", proxy.unwrap_or(base).port().unwrap())).unwrap();
        stream.set_nodelay(true).unwrap();
        if let Some(proxy) = proxy {
            let login = format!("{}:{}", proxy.username(), proxy.password().unwrap_or_default());
            let (login, host) = (BASE64_STANDARD.encode(login), host(base));
            let head = format!(
                "CONNECT {host} HTTP/1.1\r\nhost: {host}\r\nproxy-connection: keep-alive\r\nproxy-authorization: Basic {login}\r\n\r\n"
            );
            let mut connection = Connection::new(stream.try_clone().unwrap());
            connection.write(&[head.as_bytes()]).unwrap();
            connection.expect_success();
        }
        let connection = match tls {
            Some(config) => {
                let name = ServerName::try_from(base.host_str().unwrap().to_owned()).unwrap();
                let tls = ClientConnection::new(config, name).unwrap();
                Connection::new(StreamOwned::new(tls, Buffered::new(stream)))
            }
            None => Connection::new(stream),
        };
        Self { connection, base: base.clone() }
    }

    /// Reads the whole reply, and returns the time to the first byte of its body.
    pub fn send(&mut self, path: &str, headers: &[(String, String)], body: &[&[u8]]) -> Duration {
        let headers: String = headers.iter().map(|(name, value)| format!("{name}: {value}\r\n")).collect();
        let head = format!(
            "POST {}{path} HTTP/1.1\r\nhost: {}\r\n{headers}content-length: {}\r\n\r\n",
            self.base.path().trim_end_matches('/'),
            host(&self.base),
            body.iter().map(|part| part.len()).sum::<usize>(),
        );
        let (start, mut first, mut texts) = (Instant::now(), None, 0);
        self.connection.write(&[&[head.as_bytes()], body].concat()).unwrap();
        let head = self.connection.expect_success();
        let read = self.connection.body(&head, |piece| {
            first.get_or_insert_with(Instant::now);
            texts += memchr::memchr_iter(b'@', piece).count();
        });
        read.unwrap();
        assert!(texts >= DELTAS, "{}: the reply had {texts} pieces of text", self.base);
        first.unwrap() - start
    }
}

fn host(url: &Url) -> &str {
    &url[Position::BeforeHost..Position::AfterPort]
}
