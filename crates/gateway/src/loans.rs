//! Requests that a host lends to the gateway. They are not sent on.
//!
//! A plug-in makes one through the host's own client, so it has credentials that the host has just resolved and a
//! history in the host's own form. Only a control call that names its ticket can use it, and only once.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use bytes::Bytes;
use sidewire_core::dialect::request::Request;

use crate::exchange::Head;
use crate::state::lock;
use sidewire_core::wire::decode::Decoder;

const KEPT: usize = 16;
const TERM: Duration = Duration::from_secs(60);

pub struct Loan {
    pub head: Arc<Head>,
    pub request: Request,
}

/// A ticket, with its loan or what is wrong with it.
type Kept = (String, Result<Loan, String>);

#[derive(Clone, Default)]
pub struct Loans(Arc<Mutex<VecDeque<Kept>>>);

impl Loans {
    /// What is wrong with a loan is kept too: the host's client does not show it, and the control call will.
    pub async fn accept(&self, ticket: String, head: Head, body: Bytes) {
        let loan = tokio::task::spawn_blocking(|| read(head, body))
            .await
            .unwrap_or_else(|error| Err(error.to_string()));
        let mut loans = lock(&self.0);
        if loans.len() == KEPT {
            loans.pop_front();
        }
        loans.push_back((ticket.clone(), loan));
        let loans = self.clone();
        tokio::spawn(async move {
            tokio::time::sleep(TERM).await;
            drop(loans.take(&ticket));
        });
    }

    pub fn take(&self, ticket: &str) -> Result<Loan, String> {
        let mut loans = lock(&self.0);
        let found = loans.iter().position(|(own, _)| own == ticket).and_then(|at| loans.remove(at));
        let (_, loan) =
            found.ok_or("the agent's client did not reach the gateway; check that the agent is logged in")?;
        loan.map_err(|cause| format!("the agent's request cannot be used: {cause}"))
    }
}

fn read(head: Head, body: Bytes) -> Result<Loan, String> {
    let api = head.api.ok_or("its API is not one of the three that sidewire knows")?;
    let body = Decoder::of(&head.headers)
        .and_then(|mut decoder| decoder.push(body))
        .map_err(|error| error.to_string())?;
    let request = Request::parse(api, &body, None).map_err(|error| error.to_string())?;
    Ok(Loan { head: Arc::new(head), request })
}
