//! One connection to the gateway. It exists only once the other end has proved itself, and knows no proxy.

use http::header::{AUTHORIZATION, CONTENT_TYPE, HOST};
use http::{Method, Request};
use http_body_util::BodyExt;
use hyper::body::{Body, Incoming};
use hyper::client::conn::http1::{self, SendRequest};
use hyper_util::rt::TokioIo;
use tokio::net::TcpStream;

use super::Error;
use crate::{Endpoint, Forward, PREFIX, Refusal, proof, random_id};

pub struct Connection<B> {
    endpoint: Endpoint,
    sender: SendRequest<B>,
}

impl<B> Connection<B>
where
    B: Body<Data: Send, Error: Into<Box<dyn std::error::Error + Send + Sync>>>
        + From<Vec<u8>>
        + Send
        + 'static,
{
    pub async fn open(endpoint: &Endpoint) -> Result<Self, Error> {
        let stream = TcpStream::connect(endpoint.address).await?;
        stream.set_nodelay(true)?;
        let (mut sender, connection) = http1::handshake(TokioIo::new(stream)).await?;
        tokio::spawn(connection.with_upgrades());
        let challenge = random_id(16);
        let request = Request::get(proof::PATH)
            .header(HOST, endpoint.address.to_string())
            .header(proof::CHALLENGE, &challenge)
            .body(Vec::new().into());
        let response = sender.send_request(request.map_err(std::io::Error::other)?).await?;
        let expected = proof::answer(&endpoint.token, endpoint.address, challenge.as_bytes());
        if response.headers().get(proof::ANSWER).is_none_or(|answer| *answer != *expected) {
            return Err(Error::Unproven);
        }
        Ok(Self { endpoint: endpoint.clone(), sender })
    }

    /// Turns it into a connection to the origin that `forward` names.
    pub async fn forward(mut self, forward: &Forward) -> Result<SendRequest<B>, Error> {
        self.call(Method::POST, "/forward", serde_json::to_vec(forward)?).await?.collect().await?;
        self.sender.ready().await?;
        Ok(self.sender)
    }

    /// Shows that the gateway still answers.
    pub async fn ping(&mut self) -> Result<(), Error> {
        self.call(Method::GET, "/settings", Vec::new()).await?.collect().await?;
        Ok(())
    }

    pub(super) async fn call(
        &mut self,
        method: Method,
        path: &str,
        json: Vec<u8>,
    ) -> Result<Incoming, Error> {
        let request = Request::builder()
            .method(method)
            .uri(format!("{PREFIX}{path}"))
            .header(HOST, self.endpoint.address.to_string())
            .header(AUTHORIZATION, format!("Bearer {}", self.endpoint.token))
            .header(CONTENT_TYPE, "application/json")
            .body(json.into());
        self.sender.ready().await?;
        let (head, body) =
            self.sender.send_request(request.map_err(std::io::Error::other)?).await?.into_parts();
        if head.status.is_success() {
            return Ok(body);
        }
        let refusal: Refusal = serde_json::from_slice(&body.collect().await?.to_bytes())?;
        Err(Error::Refused(refusal.message))
    }
}
