//! The names of a provider's hosts. A `*` in one stands for a region, or for a name that a customer chose.

pub(super) const AWS_REGIONS: &str = "af-south-1 ap-east-1 ap-east-2 ap-northeast-1 ap-northeast-2 ap-northeast-3 ap-south-1 \
ap-south-2 ap-southeast-1 ap-southeast-2 ap-southeast-3 ap-southeast-4 ap-southeast-5 ap-southeast-6 ap-southeast-7 \
ca-central-1 ca-west-1 eu-central-1 eu-central-2 eu-north-1 eu-south-1 eu-south-2 eu-west-1 eu-west-2 eu-west-3 \
il-central-1 me-central-1 me-south-1 mx-central-1 sa-east-1 us-east-1 us-east-2 us-gov-east-1 us-gov-west-1 us-west-1 \
us-west-2";

pub(super) const GOOGLE_REGIONS: &str = "eu us africa-south1 asia-east1 asia-east2 asia-northeast1 asia-northeast2 \
asia-northeast3 asia-south1 asia-south2 asia-southeast1 asia-southeast2 australia-southeast1 australia-southeast2 \
europe-central2 europe-north1 europe-southwest1 europe-west1 europe-west2 europe-west3 europe-west4 europe-west6 \
europe-west8 europe-west9 europe-west12 me-central1 me-central2 me-west1 northamerica-northeast1 northamerica-northeast2 \
southamerica-east1 southamerica-west1 us-central1 us-east1 us-east4 us-east5 us-south1 us-west1 us-west2 us-west3 us-west4";

/// What stands for the `*`, if `name` fits the pattern.
pub(super) fn wildcard<'a>(pattern: &str, name: &'a str) -> Option<&'a str> {
    let (start, end) = pattern.split_once('*')?;
    name.strip_prefix(start)?.strip_suffix(end)
}

/// The narrowest domains that hold the hosts of `pattern`. A certificate's name constraints know no wildcard, and a
/// cloud's whole domain would be far too much.
pub(super) fn domains(pattern: &str, regions: &str) -> Vec<String> {
    match pattern.strip_prefix("*.") {
        Some(domain) => vec![domain.into()],
        None if pattern.contains('*') => regions.split(' ').map(|it| pattern.replace('*', it)).collect(),
        None => vec![pattern.into()],
    }
}
