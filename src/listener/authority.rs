//! The launch's certificate authority. Its key exists only in this process, and its name constraints make it worthless
//! for any host but the providers'.

use std::collections::BTreeSet;
use std::net::IpAddr;
use std::sync::Arc;

use anyhow::Result;
use jiff::{Timestamp, ToSpan, tz::TimeZone};
use rcgen::{
    BasicConstraints, CertificateParams, CertifiedIssuer, CidrSubnet, DnType, ExtendedKeyUsagePurpose,
    GeneralSubtree, IsCa, KeyPair, KeyUsagePurpose, NameConstraints,
};
use rustls::ServerConfig;
use rustls::crypto::aws_lc_rs;
use rustls::pki_types::ServerName;
use tokio_rustls::TlsAcceptor;

pub struct Authority {
    issuer: CertifiedIssuer<'static, KeyPair>,
    hosts: BTreeSet<String>,
}

impl Authority {
    /// For these hosts, and the names below them.
    pub fn new(launch: &str, mut hosts: BTreeSet<String>) -> Result<Self> {
        hosts.retain(|host| ServerName::try_from(host.as_str()).is_ok());
        let subtree = |host: &String| match host.parse() {
            Ok(address @ IpAddr::V4(_)) => {
                GeneralSubtree::IpAddress(CidrSubnet::from_addr_prefix(address, 32))
            }
            Ok(address) => GeneralSubtree::IpAddress(CidrSubnet::from_addr_prefix(address, 128)),
            Err(_) => GeneralSubtree::DnsName(host.clone()),
        };
        let permitted_subtrees: Vec<_> = hosts.iter().map(subtree).collect();
        // A kind of name that no constraint mentions is permitted.
        let every_address = [CidrSubnet::V4([0; 4], [0; 4]), CidrSubnet::V6([0; 16], [0; 16])];
        let names_address = permitted_subtrees.iter().any(|it| matches!(it, GeneralSubtree::IpAddress(_)));
        let excluded_subtrees =
            every_address.into_iter().filter(|_| !names_address).map(GeneralSubtree::IpAddress).collect();

        let mut params = parameters(Vec::new(), &format!("sidewire launch {launch}"))?;
        params.is_ca = IsCa::Ca(BasicConstraints::Constrained(0));
        params.key_usages = vec![KeyUsagePurpose::KeyCertSign];
        params.name_constraints = Some(NameConstraints { permitted_subtrees, excluded_subtrees });
        Ok(Self { issuer: CertifiedIssuer::self_signed(params, KeyPair::generate()?)?, hosts })
    }

    pub fn pem(&self) -> String {
        self.issuer.pem()
    }

    pub fn covers(&self, host: &str) -> bool {
        self.hosts.iter().any(|domain| {
            host.strip_suffix(domain).is_some_and(|rest| rest.is_empty() || rest.ends_with('.'))
        })
    }

    /// A TLS server under the host's name.
    pub fn acceptor(&self, host: &str) -> Result<TlsAcceptor> {
        // A subject that looks like a host's name would be checked against the constraints as one.
        let mut params = parameters(vec![host.to_owned()], "sidewire listener")?;
        params.key_usages = vec![KeyUsagePurpose::DigitalSignature];
        params.extended_key_usages = vec![ExtendedKeyUsagePurpose::ServerAuth];
        params.use_authority_key_identifier_extension = true;
        let key = KeyPair::generate()?;
        let certificate = params.signed_by(&key, &self.issuer)?;
        let builder = ServerConfig::builder_with_provider(aws_lc_rs::default_provider().into());
        let builder = builder.with_safe_default_protocol_versions()?.with_no_client_auth();
        let mut config = builder.with_single_cert(vec![certificate.into()], key.into())?;
        config.alpn_protocols = vec![b"http/1.1".into()];
        Ok(Arc::new(config).into())
    }
}

/// Valid from last month, for a clock that is set back, and for the two years that every verifier accepts.
fn parameters(names: Vec<String>, subject: &str) -> Result<CertificateParams> {
    let today = TimeZone::UTC.to_datetime(Timestamp::now()).date();
    let [from, until] = [-30, 730].map(|days| {
        let date = today.saturating_add(days.days());
        rcgen::date_time_ymd(date.year().into(), date.month().unsigned_abs(), date.day().unsigned_abs())
    });
    let mut params = CertificateParams::new(names)?;
    params.distinguished_name.push(DnType::CommonName, subject);
    (params.not_before, params.not_after) = (from, until);
    Ok(params)
}
