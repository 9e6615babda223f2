//! The bytes of a stream's events over HTTP.

use crate::stage::Event;

#[derive(Clone, Copy)]
pub(crate) enum Framing {
    Sse,
    /// Google's server-sent events.
    Crlf,
    /// Google's stream without `alt=sse`: one JSON array, sent an element at a time.
    Array,
    /// AWS's event stream.
    Binary,
}

impl Framing {
    pub fn content_type(self) -> &'static str {
        match self {
            Self::Sse | Self::Crlf => "text/event-stream",
            Self::Array => "application/json",
            Self::Binary => "application/vnd.amazon.eventstream",
        }
    }

    pub fn encode(self, event: &Event, is_first: bool, is_last: bool) -> Vec<u8> {
        let Event { name, data, .. } = event;
        let text = match (self, name) {
            (Self::Binary, _) => return frame(name.as_deref().unwrap_or_default(), data),
            (Self::Sse, Some(name)) => format!("event: {name}\ndata: {data}\n\n"),
            (Self::Sse, None) => format!("data: {data}\n\n"),
            (Self::Crlf, _) => format!("data: {data}\r\n\r\n"),
            (Self::Array, _) => {
                format!("{}{data}\n{}", if is_first { "[" } else { ",\r\n" }, if is_last { "]" } else { "" })
            }
        };
        text.into_bytes()
    }
}

fn frame(name: &str, payload: &str) -> Vec<u8> {
    const STRING: u8 = 7;
    let kind = if name.ends_with("Exception") { "exception" } else { "event" };
    let label = format!(":{kind}-type");
    let mut headers = Vec::new();
    for (name, value) in [(&*label, name), (":content-type", "application/json"), (":message-type", kind)] {
        headers.push(name.len() as u8);
        headers.extend(name.as_bytes());
        headers.push(STRING);
        headers.extend((value.len() as u16).to_be_bytes());
        headers.extend(value.as_bytes());
    }
    // Two lengths and two checksums take 16 bytes.
    let lengths = [16 + headers.len() + payload.len(), headers.len()];
    let mut frame = lengths.map(|length| (length as u32).to_be_bytes()).concat();
    frame.extend(crc32fast::hash(&frame).to_be_bytes());
    frame.extend(headers);
    frame.extend(payload.as_bytes());
    frame.extend(crc32fast::hash(&frame).to_be_bytes());
    frame
}
