//! The providers of one test: every name leads to loopback, where a front notes who got what by which way, and has the
//! simulator answer.

use std::collections::HashMap;
use std::net::IpAddr;
use std::path::Path;
use std::sync::{Arc, Mutex};

use axum::body::Body;
use axum::response::IntoResponse;
use http::{HeaderMap, Request, Response, StatusCode};
use hyper::body::Incoming;
use hyper_util::rt::TokioIo;
use rcgen::{BasicConstraints, CertificateParams, CertifiedIssuer, DnType, IsCa, KeyPair};
use rustls::ServerConfig;
use rustls::crypto::aws_lc_rs;
use serde_json::{Value, json};
use sidewire_sim::Sim;
use sidewire_upstream::{Io, Pool};
use tokio::net::TcpListener;
use tokio::task::JoinSet;
use tokio_rustls::TlsAcceptor;

use crate::proxies;
use crate::user::require_isolation;

pub const ANTHROPIC: &str = "api.anthropic.com";
pub const OPENAI: &str = "api.openai.com";
pub const RELAY: &str = "relay.example.com";
pub const REGIONAL: &str = "eu.chatgpt.com";
/// Bedrock with the plain APIs.
pub const BEDROCK: &str = "bedrock-mantle.us-east-1.api.aws";
pub const BEDROCK_RUNTIME: &str = "bedrock-runtime.us-east-1.amazonaws.com";
pub const VERTEX: &str = "aiplatform.googleapis.com";
pub const VERTEX_EAST: &str = "us-east5-aiplatform.googleapis.com";
pub const VERTEX_CENTRAL: &str = "us-central1-aiplatform.googleapis.com";
pub const GEMINI: &str = "generativelanguage.googleapis.com";
pub const CODE_ASSIST: &str = "cloudcode-pa.googleapis.com";
/// It gives [`GOOGLE_TOKEN`] for any refresh token or service account.
pub const GOOGLE_OAUTH: &str = "oauth2.googleapis.com";
pub const GOOGLE_TOKEN: &str = "ya29.fake";
/// Where some of Google's libraries get their token, and the user's address.
const GOOGLE_APIS: &str = "www.googleapis.com";
pub const AZURE: &str = "example.openai.azure.com";
pub const FOUNDRY: &str = "example.services.ai.azure.com";
pub const COPILOT_INDIVIDUAL: &str = "api.individual.githubcopilot.com";
pub const COPILOT: &str = "api.githubcopilot.com";
pub const GITHUB: &str = "api.github.com";
pub const DASHSCOPE: &str = "dashscope.aliyuncs.com";
pub const MOONSHOT: &str = "api.moonshot.ai";
pub const KIMI: &str = "api.kimi.com";
pub const MISTRAL: &str = "api.mistral.ai";
pub const CLINE: &str = "api.cline.bot";
pub const KILO: &str = "api.kilo.ai";
pub const OPENROUTER: &str = "openrouter.ai";
/// Under these names too, each with a certificate from the public CA.
const PUBLIC: &[&str] = &[
    ANTHROPIC,
    OPENAI,
    RELAY,
    REGIONAL,
    BEDROCK,
    BEDROCK_RUNTIME,
    VERTEX,
    VERTEX_EAST,
    VERTEX_CENTRAL,
    GEMINI,
    CODE_ASSIST,
    GOOGLE_OAUTH,
    GOOGLE_APIS,
    AZURE,
    FOUNDRY,
    COPILOT_INDIVIDUAL,
    COPILOT,
    GITHUB,
    DASHSCOPE,
    MOONSHOT,
    KIMI,
    MISTRAL,
    CLINE,
    KILO,
    OPENROUTER,
    "chatgpt.com",
    "api.deepseek.com",
    proxies::HOST,
];
/// Its certificate is from a company's CA, and it is on a port of its own.
pub const PRIVATE: &str = "llm.corp.example.com:8443";
/// Plain HTTP.
pub const LOCAL: &str = "127.0.0.1:8080";

pub const PUBLIC_ROOT: &str = "/etc/ssl/certs/ca-certificates.crt";
pub const COMPANY_ROOT: &str = "/mnt/company.pem";

const INSIDE: &str = "SIDEWIRE_TEST_INSIDE";

/// True inside them. Outside, it runs the test again inside and passes its verdict on.
pub fn enter_namespaces(module: &str, name: &str) -> bool {
    require_isolation();
    if std::env::var_os(INSIDE).is_some() {
        return true;
    }
    let test = format!("{}::{name}", module.split_once("::").unwrap().1);
    let mut command = std::process::Command::new(concat!(env!("CARGO_MANIFEST_DIR"), "/.ci/isolated"));
    command.arg(std::env::current_exe().unwrap()).args(["--ignored", "--exact", &test]).env(INSIDE, "1");
    let output = command.output().unwrap();
    let printed = String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into_owned();
    assert!(output.status.success() && printed.contains("1 passed"), "{printed}");
    false
}

#[derive(Clone)]
pub struct Arrival {
    pub host: String,
    pub path: String,
    pub query: String,
    /// The proxy that it came through, or `direct`.
    pub way: &'static str,
    pub headers: HeaderMap,
}

impl Arrival {
    pub fn calls_model(&self) -> bool {
        let ends = "/messages /responses /chat/completions :generateContent :streamGenerateContent :rawPredict \
                    :streamRawPredict /invoke /invoke-with-response-stream /converse /converse-stream";
        ends.split(' ').any(|end| self.path.ends_with(end)) && !self.path.contains("/count-tokens")
    }

    /// The simulator also has the other verbs of Google's and Bedrock's APIs.
    fn is_for_simulator(&self) -> bool {
        self.calls_model()
            || ["/v1internal:", ":countTokens", "/count-tokens"].iter().any(|it| self.path.contains(it))
    }

    pub fn credential(&self) -> &str {
        let names = ["x-api-key", "api-key", "x-goog-api-key", "authorization"];
        let header = names.iter().find_map(|name| self.headers.get(*name));
        let header = header.map(|value| value.to_str().unwrap().trim_start_matches("Bearer "));
        header.or_else(|| self.query.split('&').find_map(|pair| pair.strip_prefix("key="))).unwrap_or("-")
    }
}

#[derive(Default)]
pub struct Log {
    pub arrivals: Vec<Arrival>,
    /// What an organisation has set for the agent.
    pub managed: Option<Value>,
    /// The backend of the ChatGPT workspace.
    pub backend: Option<&'static str>,
}

#[derive(Clone)]
struct Front {
    log: Arc<Mutex<Log>>,
    /// By host and path.
    canned: Arc<Mutex<HashMap<(String, String), Value>>>,
    sim: String,
    pool: Pool,
}

pub struct Network {
    pub sim: Sim,
    front: Front,
    public: TlsAcceptor,
    private: TlsAcceptor,
    servers: Mutex<JoinSet<()>>,
}

impl Network {
    pub async fn start() -> Self {
        let (public_root, public) = identity("Public", &[PUBLIC, &["127.0.0.1"]].concat());
        let (company_root, private) = identity("Company", &[PRIVATE.split_once(':').unwrap().0]);
        mount(&["-t", "tmpfs", "none", "/mnt"]);
        mount(&["-t", "tmpfs", "none", Path::new(PUBLIC_ROOT).parent().unwrap().to_str().unwrap()]);
        std::fs::write(PUBLIC_ROOT, public_root).unwrap();
        std::fs::write(COMPANY_ROOT, company_root).unwrap();
        let names = [PUBLIC, &["localhost", PRIVATE.split_once(':').unwrap().0]].concat().join(" ");
        // A line each, since musl cuts a long one off.
        std::fs::write(
            "/mnt/hosts",
            String::from_iter(names.split(' ').map(|name| format!("127.0.0.1 {name}\n"))),
        )
        .unwrap();
        mount(&["--bind", "/mnt/hosts", "/etc/hosts"]);

        proxies::start(public.clone()).await;
        let sim = Sim::start().await;
        let front =
            Front { log: Arc::default(), canned: Arc::default(), sim: sim.url(), pool: Pool::default() };
        let network = Self { sim, front, public, private, servers: Mutex::default() };
        network.sign_in_to_google();
        network.come_up().await;
        network
    }

    /// From now on `json` is the answer at this host and path, whatever the method and query.
    pub fn serve(&self, host: &str, path: &str, json: Value) {
        self.front.canned.lock().unwrap().insert((host.into(), path.into()), json);
    }

    fn sign_in_to_google(&self) {
        let scope = "https://www.googleapis.com/auth/cloud-platform";
        let token = json!({ "access_token": GOOGLE_TOKEN, "token_type": "Bearer", "expires_in": 3599, "scope": scope });
        self.serve(GOOGLE_OAUTH, "/token", token.clone());
        self.serve(GOOGLE_APIS, "/oauth2/v4/token", token);
        self.serve(GOOGLE_OAUTH, "/tokeninfo", json!({ "expires_in": 3599, "scope": scope }));
        self.serve(GOOGLE_APIS, "/oauth2/v2/userinfo", json!({ "email": "user@example.com" }));
    }

    pub fn log(&self) -> std::sync::MutexGuard<'_, Log> {
        self.front.log.lock().unwrap()
    }

    pub async fn come_up(&self) {
        for (port, tls) in [(443, Some(&self.public)), (8443, Some(&self.private)), (8080, None)] {
            let listener = TcpListener::bind(("127.0.0.1", port)).await.unwrap();
            self.servers.lock().unwrap().spawn(self.front.clone().listen(listener, tls.cloned()));
        }
    }

    /// Closes every connection, and refuses new ones.
    pub async fn go_down(&self) {
        let mut servers = std::mem::take(&mut *self.servers.lock().unwrap());
        servers.shutdown().await;
    }
}

impl Front {
    async fn listen(self, listener: TcpListener, tls: Option<TlsAcceptor>) {
        let mut connections = JoinSet::new();
        while let Ok((stream, peer)) = listener.accept().await {
            let (front, tls) = (self.clone(), tls.clone());
            connections.spawn(async move {
                let stream: Box<dyn Io> = match tls {
                    Some(tls) => Box::new(tls.accept(stream).await.ok()?),
                    None => Box::new(stream),
                };
                let service = hyper::service::service_fn(|request| front.answer(request, peer.ip()));
                let builder = hyper::server::conn::http1::Builder::new();
                builder.serve_connection(TokioIo::new(stream), service).with_upgrades().await.ok()
            });
        }
    }

    async fn answer(&self, mut request: Request<Incoming>, peer: IpAddr) -> anyhow::Result<Response<Body>> {
        let (headers, path) = (request.headers().clone(), request.uri().path().to_owned());
        let query = request.uri().query().unwrap_or_default().to_owned();
        let arrival =
            Arrival { host: headers["host"].to_str()?.into(), path, query, way: proxies::at(peer), headers };
        if let Some(response) = self.note(arrival) {
            return Ok(response);
        }
        let client = hyper::upgrade::on(&mut request);
        // The `Host` header stays as the client sent it, since a signature covers it.
        *request.uri_mut() = format!("{}{}", self.sim, request.uri().path_and_query().unwrap()).parse()?;
        let mut response = self.pool.send(&Default::default(), request.map(Body::new)).await?;
        let sim = hyper::upgrade::on(&mut response);
        tokio::spawn(async move {
            let (client, sim) = tokio::try_join!(client, sim).ok()?;
            tokio::io::copy_bidirectional(&mut TokioIo::new(client), &mut TokioIo::new(sim)).await.ok()
        });
        Ok(response.map(Body::new))
    }

    /// Answers all that is not for the simulator.
    fn note(&self, arrival: Arrival) -> Option<Response<Body>> {
        let mut log = self.log.lock().unwrap();
        log.arrivals.push(arrival.clone());
        let canned = self.canned.lock().unwrap().get(&(arrival.host.clone(), arrival.path.clone())).cloned();
        let answer = match &*arrival.path {
            _ if canned.is_some() => canned,
            _ if arrival.is_for_simulator() => return None,
            "/hello" => Some(json!(format!("hello from {} by {}", arrival.host, arrival.way))),
            "/api/claude_code/settings" => log
                .managed
                .as_ref()
                .map(|settings| json!({ "uuid": "u", "checksum": "sha256:0", "settings": settings })),
            "/.well-known/opencode" => log.managed.as_ref().map(|settings| json!({ "config": settings })),
            "/backend-api/wham/accounts/check" => Some(json!({ "accounts": [{
                "id": "acct-fake",
                "workspace_backend_origin": format!("https://{}", log.backend.unwrap_or("chatgpt.com")),
                "account_routing_override": "NO_CONSTRAINT",
            }] })),
            _ => None,
        };
        Some(answer.map_or(StatusCode::NOT_FOUND.into_response(), |json| axum::Json(json).into_response()))
    }
}

pub fn mount(args: &[&str]) {
    assert!(std::env::var_os(INSIDE).is_some());
    assert!(std::process::Command::new("mount").args(args).status().unwrap().success(), "{args:?}");
}

/// A root as PEM, and a server with a certificate from it.
fn identity(owner: &str, names: &[&str]) -> (String, TlsAcceptor) {
    let mut root = CertificateParams::default();
    root.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
    root.distinguished_name.push(DnType::CommonName, format!("{owner} test root"));
    let root = CertifiedIssuer::self_signed(root, KeyPair::generate().unwrap()).unwrap();
    let (key, names) = (KeyPair::generate().unwrap(), Vec::from_iter(names.iter().map(ToString::to_string)));
    let leaf = CertificateParams::new(names).unwrap().signed_by(&key, &root).unwrap();
    let builder = ServerConfig::builder_with_provider(aws_lc_rs::default_provider().into());
    let builder = builder.with_safe_default_protocol_versions().unwrap().with_no_client_auth();
    (root.pem(), Arc::new(builder.with_single_cert(vec![leaf.into()], key.into()).unwrap()).into())
}
