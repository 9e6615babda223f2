//! A refusal, and its shape on each API.

use serde_json::{Value, json};

use crate::prompt::Api;

#[derive(Clone, Debug)]
pub(crate) struct Fault {
    pub status: u16,
    pub code: Option<String>,
    pub param: Option<&'static str>,
    /// The cause that Google names in `details`.
    pub reason: Option<&'static str>,
    pub message: String,
    /// A streamed request gets a 200 and then this error as an event.
    pub in_stream: bool,
    pub shape: Shape,
}

/// The form of an HTTP error on the OpenAI APIs.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Shape {
    Standard,
    Detail,
    StatusAsCode,
}

impl Fault {
    pub fn new(status: u16, message: impl Into<String>) -> Self {
        let message = message.into();
        Self {
            status,
            code: None,
            param: None,
            reason: None,
            message,
            in_stream: false,
            shape: Shape::Standard,
        }
    }

    pub fn invalid(message: impl Into<String>) -> Self {
        Self::new(400, message)
    }

    pub fn code(mut self, code: impl Into<String>) -> Self {
        self.code = Some(code.into());
        self
    }

    pub fn param(mut self, param: &'static str) -> Self {
        self.param = Some(param);
        self
    }

    pub fn reason(mut self, reason: &'static str) -> Self {
        self.reason = Some(reason);
        self
    }

    pub fn is_aws(&self) -> bool {
        self.code.as_ref().is_some_and(|code| code.is_ascii() && code.ends_with("Exception"))
    }

    pub fn in_stream(mut self) -> Self {
        self.in_stream = true;
        self
    }

    pub fn shape(mut self, shape: Shape) -> Self {
        self.shape = shape;
        self
    }

    pub fn overflow(api: Api, tokens: u64, window: u64) -> Self {
        let code = "context_length_exceeded";
        match api {
            Api::Messages => Self::invalid(format!("prompt is too long: {tokens} tokens > {window} maximum")),
            Api::Responses => Self::invalid("Your input exceeds the context window of this model.")
                .code(code)
                .param("input")
                .in_stream(),
            Api::Chat => Self::invalid(format!(
                "This model's maximum context length is {window} tokens. However, your messages resulted in {tokens} tokens."
            ))
            .code(code)
            .param("messages"),
        }
    }

    pub fn body(&self, api: Api) -> Value {
        match (api, self.shape) {
            (Api::Messages, _) => self.anthropic(),
            (_, Shape::Standard) => self.openai(),
            (_, Shape::Detail) => json!({"detail": self.message}),
            (_, Shape::StatusAsCode) => {
                json!({"error": {"code": self.status, "message": self.message, "type": "invalid_request_error"}})
            }
        }
    }

    /// The refusal of a message on a socket.
    pub fn frame(&self) -> Value {
        json!({"type": "error", "status": self.status, "error": self.openai()["error"]})
    }

    /// A code that ends in `_error` is the error's type; any other goes into `details`.
    fn anthropic(&self) -> Value {
        let kind = match self.status {
            401 => "authentication_error",
            403 => "permission_error",
            404 => "not_found_error",
            413 => "request_too_large",
            429 => "rate_limit_error",
            529 => "overloaded_error",
            500.. => "api_error",
            _ => "invalid_request_error",
        };
        let mut error = json!({"type": kind, "message": self.message});
        match self.code.as_deref() {
            Some(code) if code == kind || code.ends_with("_error") => error["type"] = code.into(),
            Some(code) => error["details"] = json!({"error_code": code}),
            None => {}
        }
        json!({"type": "error", "error": error, "request_id": "req_sim"})
    }

    pub fn openai(&self) -> Value {
        let kind = match self.status {
            429 => "rate_limit_error",
            500.. => "server_error",
            _ => "invalid_request_error",
        };
        json!({"error": {"message": self.message, "type": kind, "param": self.param, "code": self.code}})
    }
}

/// Refuses the request with a 400 when `broken` holds.
pub(crate) fn refuse_if(broken: bool, message: impl std::fmt::Display) -> Result<(), Fault> {
    if broken { Err(Fault::invalid(message.to_string())) } else { Ok(()) }
}
