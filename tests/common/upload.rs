//! What a long session uploads, and how it is counted.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpListener, TcpStream};

/// A hundred such pieces make a session of about 150,000 tokens.
const PIECE: usize = 5500;

/// Pieces of this project's source. Made-up text would compress better than what agents send.
pub fn source_code(count: usize) -> Vec<String> {
    let files = files(&Path::new(env!("CARGO_MANIFEST_DIR")).join("crates/core/src"));
    let text: String = files.iter().map(|file| std::fs::read_to_string(file).unwrap()).collect();
    let mut rest = text.as_str();
    let pieces = (0..count).map(|_| {
        let piece;
        (piece, rest) = rest.split_at(rest.floor_char_boundary(PIECE));
        assert!(!rest.is_empty(), "there is too little source");
        piece.to_owned()
    });
    pieces.collect()
}

fn files(path: &Path) -> Vec<PathBuf> {
    let Ok(entries) = std::fs::read_dir(path) else { return vec![path.into()] };
    let mut found = Vec::from_iter(entries.flat_map(|entry| files(&entry.unwrap().path())));
    found.sort();
    found
}

/// Stands in front of the simulator, and counts every byte on its way there.
pub struct Wire {
    pub port: u16,
    uploaded: Arc<AtomicUsize>,
}

impl Wire {
    pub async fn to(url: &str) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let wire = Self { port: listener.local_addr().unwrap().port(), uploaded: Arc::default() };
        let (address, uploaded) = (url.replace("http://", ""), wire.uploaded.clone());
        tokio::spawn(async move {
            while let Ok((client, _)) = listener.accept().await {
                tokio::spawn(Self::carry(client, address.clone(), uploaded.clone()));
            }
        });
        wire
    }

    pub fn url(&self) -> String {
        format!("http://127.0.0.1:{}", self.port)
    }

    /// The bytes since the last call.
    pub fn take(&self) -> usize {
        self.uploaded.swap(0, Relaxed)
    }

    async fn carry(
        mut client: TcpStream,
        address: String,
        uploaded: Arc<AtomicUsize>,
    ) -> std::io::Result<()> {
        let mut provider = TcpStream::connect(address).await?;
        client.set_nodelay(true).and(provider.set_nodelay(true))?;
        let ((mut from_client, mut to_client), (mut from_provider, mut to_provider)) =
            (client.split(), provider.split());
        let upload = async {
            let mut buffer = vec![0; 1 << 16];
            while let length @ 1.. = from_client.read(&mut buffer).await? {
                uploaded.fetch_add(length, Relaxed);
                to_provider.write_all(&buffer[..length]).await?;
            }
            Ok(())
        };
        tokio::select! {
            ended = upload => ended,
            ended = tokio::io::copy(&mut from_provider, &mut to_client) => ended.map(drop),
        }
    }
}
