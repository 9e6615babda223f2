//! Sends hosted searches.

mod browse;

use std::sync::Arc;

use axum::extract::{FromRef, State};
use axum::response::Response;
use sidewire_api::{Browse, Browsed, Caller, Egress, Search, Searched};
use sidewire_core::feature::search::{Environment, SearchJob, Target};
use tokio_util::sync::CancellationToken;
use utoipa_axum::routes;

use self::browse::Browsing;
use crate::analyst::FAILED;
use crate::control::{EVENTS, Operation, Payload, eventual};
use crate::host_requests::HostRequests;
use crate::lifecycle::Lifecycle;
use crate::provider::ProviderClient;
use crate::routes::Routes;

pub struct Searches {
    provider: ProviderClient,
    host_requests: HostRequests,
    routes: Arc<Routes>,
    /// This process's way out, for a caller that brings none.
    egress: Arc<Egress>,
    browsing: Browsing,
}

pub fn routes<S: Clone + Send + Sync + 'static>() -> Vec<Operation<S>>
where
    Arc<Searches>: FromRef<S>,
    Lifecycle: FromRef<S>,
{
    vec![|| routes!(search), || routes!(browse)]
}

/// Run a hosted search
#[utoipa::path(
    post,
    path = "/searches",
    request_body = Search,
    responses((status = 200, body = Searched, content_type = EVENTS))
)]
async fn search(
    State(searches): State<Arc<Searches>>,
    State(lifecycle): State<Lifecycle>,
    Payload(wish): Payload<Search>,
) -> Response {
    eventual(&lifecycle, async move {
        searches
            .search(wish)
            .await
            .unwrap_or_else(|error| Searched { error: Some(error), ..Searched::default() })
    })
}

/// Probe or use the stateful search protocol
#[utoipa::path(
    post,
    path = "/browse",
    request_body = Browse,
    responses((status = 200, body = Browsed, content_type = EVENTS))
)]
async fn browse(
    State(searches): State<Arc<Searches>>,
    State(lifecycle): State<Lifecycle>,
    Payload(wish): Payload<Browse>,
) -> Response {
    eventual(&lifecycle, async move {
        match browse::run(&searches, wish).await {
            Ok(output) => Browsed { output, error: None },
            Err(error) => Browsed { output: String::new(), error: Some(error) },
        }
    })
}

impl Searches {
    pub fn new(
        provider: ProviderClient,
        host_requests: HostRequests,
        routes: Arc<Routes>,
        egress: Arc<Egress>,
    ) -> Self {
        Self { provider, host_requests, routes, egress, browsing: Browsing::default() }
    }

    async fn search(&self, wish: Search) -> Result<Searched, String> {
        let caller = wish.caller.clone();
        let job = SearchJob::new(wish, &self.provider.config.current())?;
        let call = job.call(&self.target(caller).await?);
        let (outcome, is_late) =
            self.provider.send_within(&call, job.deadline, &CancellationToken::new()).await;
        Ok(job.result(&outcome, is_late))
    }

    async fn target(&self, caller: Caller) -> Result<Target, String> {
        let host = caller.loan.as_deref().map(|ticket| self.host_requests.take(ticket)).transpose()?;
        let settings = self.provider.config.current();
        let environment = Environment {
            base: settings.search.fallback.as_ref().and_then(|it| self.routes.base(&settings, &it.route)),
            key: settings.search.fallback_key_env.as_ref().and_then(|name| std::env::var(name).ok()),
            egress: self.egress.clone(),
        };
        let found = self
            .provider
            .analyst
            .read(move |engine, now| Target::find(engine.view(now), &caller, host, environment));
        found.await.ok_or(FAILED)?
    }
}
