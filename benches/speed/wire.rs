//! Both ends of the benchmark: a client and an upstream that do the least that HTTP/1.1 allows, on plain threads.

use std::io::{self, BufRead, BufReader, IoSlice, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{LazyLock, RwLock};
use std::thread;
use std::time::{Duration, Instant};

use crate::workload::Conversation;

pub const KEY: &str = "sk-fake";
const DELTAS: usize = 20;
const PACED_DELTAS: usize = 100;
const PACE: Duration = Duration::from_millis(5);

/// While it is set, requests under 100 KB get their events one by one, each with the time at which it was sent.
pub static PACED: AtomicBool = AtomicBool::new(false);
/// While it is locked, replies stop after their first text.
pub static GATE: RwLock<()> = RwLock::new(());
static EPOCH: LazyLock<Instant> = LazyLock::new(Instant::now);

struct Head {
    first_line: String,
    /// `None` for a chunked body.
    length: Option<usize>,
}

struct Connection {
    stream: BufReader<TcpStream>,
    buffer: Vec<u8>,
}

impl Connection {
    fn new(stream: TcpStream) -> Self {
        stream.set_nodelay(true).unwrap();
        Self { stream: BufReader::new(stream), buffer: vec![0; 256 << 10] }
    }

    fn line(&mut self) -> io::Result<String> {
        let mut line = String::new();
        match self.stream.read_line(&mut line)? {
            0 => Err(io::ErrorKind::UnexpectedEof.into()),
            _ => Ok(line.trim_end().to_ascii_lowercase()),
        }
    }

    fn head(&mut self) -> io::Result<Head> {
        let mut head = Head { first_line: self.line()?, length: None };
        while let Some((name, value)) = self.line()?.split_once(':') {
            if name == "content-length" {
                head.length = value.trim().parse().ok();
            }
        }
        Ok(head)
    }

    fn body(&mut self, head: &Head, mut each: impl FnMut(&[u8])) -> io::Result<()> {
        loop {
            let size = match head.length {
                Some(length) => length,
                None => usize::from_str_radix(&self.line()?, 16).map_err(io::Error::other)?,
            };
            for start in (0..size).step_by(self.buffer.len()) {
                let length = self.buffer.len().min(size - start);
                self.stream.read_exact(&mut self.buffer[..length])?;
                each(&self.buffer[..length]);
            }
            if head.length.is_some() || (self.line()?.is_empty() && size == 0) {
                return Ok(());
            }
        }
    }

    fn write(&mut self, parts: &[&str]) -> io::Result<()> {
        let mut parts: Vec<_> = parts.iter().map(|part| IoSlice::new(part.as_bytes())).collect();
        let mut rest = &mut parts[..];
        while !rest.is_empty() {
            let written = self.stream.get_mut().write_vectored(rest)?;
            IoSlice::advance_slices(&mut rest, written);
        }
        Ok(())
    }
}

pub struct Client {
    connection: Connection,
    port: u16,
    prefix: &'static str,
}

impl Client {
    pub fn connect(port: u16, prefix: &'static str) -> Self {
        Self { connection: Connection::new(TcpStream::connect(("127.0.0.1", port)).unwrap()), port, prefix }
    }

    /// Sends a turn, reads its whole reply, and returns the time to the reply's first byte. `each` gets the delay of
    /// each piece of text.
    pub fn send(&mut self, conversation: &Conversation, mut each: impl FnMut(Duration)) -> Duration {
        let [earlier, last, end] = conversation.body();
        let head = format!(
            "POST {}{} HTTP/1.1\r\nhost: 127.0.0.1:{}\r\nauthorization: Bearer {KEY}\r\ncontent-type: application/json\r\n{}content-length: {}\r\n\r\n",
            self.prefix,
            conversation.path(),
            self.port,
            conversation.headers(),
            earlier.len() + last.len() + end.len(),
        );
        let (start, mut first, mut texts) = (Instant::now(), None, 0);
        self.connection.write(&[&head, earlier, last, end]).unwrap();
        let head = self.connection.head().unwrap();
        assert!(head.first_line.contains(" 200"), "port {}: {}", self.port, head.first_line);
        let read = self.connection.body(&head, |piece| {
            let now = Instant::now();
            first.get_or_insert(now);
            let marked = piece.split(|&byte| byte == b'@').skip(1);
            for sent in marked.filter_map(|text| str::from_utf8(text.get(..16)?).ok()?.parse().ok()) {
                texts += 1;
                each((now - *EPOCH).saturating_sub(Duration::from_nanos(sent)));
            }
        });
        read.unwrap();
        // One may be lost to a cut between two pieces.
        assert!(texts >= DELTAS - 1, "port {}: the reply had {texts} pieces of text", self.port);
        first.unwrap() - start
    }
}

/// Returns its port.
pub fn start_upstream() -> u16 {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let port = listener.local_addr().unwrap().port();
    thread::spawn(move || {
        for stream in listener.incoming().flatten() {
            thread::spawn(move || answer(Connection::new(stream)));
        }
    });
    port
}

fn answer(mut connection: Connection) -> io::Result<()> {
    loop {
        let (head, mut size) = (connection.head()?, 0);
        connection.body(&head, |piece| size += piece.len())?;
        let is_paced = PACED.load(Ordering::Relaxed) && size < 100_000;
        let script = if head.first_line.contains("/responses") { RESPONSES } else { MESSAGES };
        let script =
            script.replace("READ", &(size / 4).to_string()).replace("ALL", &(size / 4 + 4).to_string());
        let mut out =
            "HTTP/1.1 200 OK\r\ncontent-type: text/event-stream\r\ntransfer-encoding: chunked\r\n\r\n"
                .to_owned();
        for event in script.lines() {
            let deltas = if is_paced { PACED_DELTAS } else { DELTAS };
            for index in 0..if event.contains('@') { deltas } else { 1 } {
                if is_paced || (index == 1 && GATE.try_read().is_err()) {
                    connection.write(&[&std::mem::take(&mut out)])?;
                    drop(GATE.read());
                    thread::sleep(PACE);
                }
                let data = event.replace('@', &format!("@{:016}", EPOCH.elapsed().as_nanos()));
                let event = format!("event: {}\ndata: {data}\n\n", event.split('"').nth(3).unwrap());
                out += &format!("{:x}\r\n{event}\r\n", event.len());
            }
        }
        connection.write(&[&out, "0\r\n\r\n"])?;
    }
}

const MESSAGES: &str = include_str!("messages.jsonl");
const RESPONSES: &str = include_str!("responses.jsonl");
