//! The clouds that serve other makers' APIs, under paths and with credentials of their own.

use crate::auth::Auth;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Cloud {
    Azure,
    Bedrock,
    Vertex,
}

const AZURE_DOMAINS: [&str; 5] = [
    "openai.azure.com",
    "cognitiveservices.azure.com",
    "services.ai.azure.com",
    "api.cognitive.microsoft.com",
    "openai.azure.us",
];

impl Cloud {
    pub fn of(host: &str) -> Option<Self> {
        if AZURE_DOMAINS.iter().any(|domain| is_in_domain(host, domain)) {
            Some(Self::Azure)
        } else if AwsScope::of(host).is_some() {
            Some(Self::Bedrock)
        } else if is_in_domain(host, "googleapis.com") && host.contains("aiplatform.") {
            Some(Self::Vertex)
        } else {
            None
        }
    }

    /// How this cloud takes a key, where that is not as the wire format or the profile says.
    pub fn auth(self, key: &[u8]) -> Option<Auth> {
        match self {
            // An Entra token is a JWT, and a key has no dot.
            Self::Azure if key.starts_with(b"eyJ") && key.contains(&b'.') => Some(Auth::Bearer),
            Self::Azure => None,
            Self::Bedrock | Self::Vertex => Some(Auth::Bearer),
        }
    }
}

/// The service and the region that a signature for Bedrock names.
#[derive(Debug, PartialEq)]
pub struct AwsScope<'a> {
    pub service: &'static str,
    pub region: &'a str,
}

impl<'a> AwsScope<'a> {
    /// The region follows the service in the host's name, also in that of a private endpoint.
    pub fn of(host: &'a str) -> Option<Self> {
        if !is_in_domain(host, "api.aws") && !is_in_domain(host, "amazonaws.com") {
            return None;
        }
        let mut labels = host.split('.');
        let service = labels.find_map(|label| match label.trim_end_matches("-fips") {
            "bedrock-mantle" => Some("bedrock-mantle"),
            "bedrock-runtime" => Some("bedrock"),
            _ => None,
        })?;
        Some(Self { service, region: labels.next()? })
    }
}

pub fn is_in_domain(host: &str, domain: &str) -> bool {
    match host.strip_suffix(domain) {
        Some(subdomain) => subdomain.is_empty() || subdomain.ends_with('.'),
        None => false,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_host_tells_what_a_signature_is_for() {
        for (host, expected) in [
            ("bedrock-mantle.us-east-1.api.aws", Some(("bedrock-mantle", "us-east-1"))),
            ("bedrock-runtime-fips.us-west-2.amazonaws.com", Some(("bedrock", "us-west-2"))),
            ("vpce-1.bedrock-runtime.eu-west-1.vpce.amazonaws.com", Some(("bedrock", "eu-west-1"))),
            ("bedrock-mantle.us-east-1.example.com", None),
            ("s3.us-east-1.amazonaws.com", None),
        ] {
            let scope = AwsScope::of(host).map(|scope| (scope.service, scope.region));
            assert_eq!(scope, expected, "{host}");
        }
    }
}
