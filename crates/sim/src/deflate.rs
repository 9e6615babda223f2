//! permessage-deflate, which tungstenite lacks. Both directions keep their window from message to message.

use std::io::{self, Cursor, Write};

use flate2::Compression;
use flate2::write::{DeflateDecoder, DeflateEncoder};
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt};
use tokio_tungstenite::tungstenite::Message;
use tokio_tungstenite::tungstenite::protocol::frame::coding::{Data, OpCode};
use tokio_tungstenite::tungstenite::protocol::frame::{Frame, FrameHeader};

pub(crate) const EXTENSION: &str = "permessage-deflate";
/// A flush ends in these bytes, which are not sent.
const TAIL: [u8; 4] = [0, 0, 0xff, 0xff];

pub(crate) struct Deflater(DeflateEncoder<Vec<u8>>);

impl Deflater {
    pub fn new() -> Self {
        Self(DeflateEncoder::new(Vec::new(), Compression::fast()))
    }

    pub fn compress(&mut self, message: Message) -> io::Result<Message> {
        self.0.write_all(&message.into_data())?;
        self.0.flush()?;
        let mut payload = std::mem::take(self.0.get_mut());
        payload.truncate(payload.len() - TAIL.len());
        let mut frame = Frame::message(payload, OpCode::Data(Data::Text), true);
        frame.header_mut().rsv1 = true;
        Ok(Message::Frame(frame))
    }
}

/// Passes a client's frames on as if they had not been compressed, until it hangs up.
pub(crate) async fn inflate(
    mut from: impl AsyncRead + Unpin,
    mut to: impl AsyncWrite + Unpin,
) -> io::Result<()> {
    let (mut inflater, mut is_compressed) = (DeflateDecoder::new(Vec::new()), false);
    loop {
        let (mut header, mut payload) = frame(&mut from).await?;
        if let OpCode::Data(kind) = header.opcode {
            if kind != Data::Continue {
                is_compressed = std::mem::take(&mut header.rsv1);
            }
            if let Some(mask) = header.mask.as_mut().filter(|_| is_compressed) {
                payload
                    .iter_mut()
                    .zip(std::mem::take(mask).iter().cycle())
                    .for_each(|(byte, key)| *byte ^= key);
                payload.extend(TAIL.iter().filter(|_| header.is_final));
                inflater.write_all(&payload)?;
                inflater.flush()?;
                payload = std::mem::take(inflater.get_mut());
            }
        }
        let mut bytes = Vec::new();
        header.format(payload.len() as u64, &mut bytes).map_err(io::Error::other)?;
        to.write_all(&[bytes, payload].concat()).await?;
    }
}

async fn frame(from: &mut (impl AsyncRead + Unpin)) -> io::Result<(FrameHeader, Vec<u8>)> {
    let mut head = Vec::new();
    loop {
        head.push(from.read_u8().await?);
        if let Some((header, length)) =
            FrameHeader::parse(&mut Cursor::new(&head)).map_err(io::Error::other)?
        {
            let mut payload = Vec::new();
            return match from.take(length).read_to_end(&mut payload).await? as u64 == length {
                true => Ok((header, payload)),
                false => Err(io::ErrorKind::UnexpectedEof.into()),
            };
        }
    }
}
