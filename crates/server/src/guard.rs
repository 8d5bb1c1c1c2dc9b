//! Who may call the server.

use std::net::IpAddr;

use axum::http::uri::Authority;
use axum::http::{HeaderMap, StatusCode};
use base64::prelude::*;
use hedgerow::{Error, ErrorKind, Result};
use subtle::ConstantTimeEq;

use crate::Options;
use crate::failure::{Failure, Outcome};

/// The fewest characters in a token that faces a network, where guesses are cheap.
const STRONG_TOKEN: usize = 16;
const HOW_TO_SET: &str = "set HEDGEROW_TOKEN or pass --token-file; `openssl rand -hex 24` makes a good one";

/// The secret that clients send as `Authorization: Bearer TOKEN`.
#[derive(Clone)]
pub struct Token(String);

impl Token {
    /// The token in `text`, without the white space around it.
    pub fn new(text: &str) -> Result<Self> {
        let text = text.trim();
        if text.is_empty() || !text.bytes().all(|byte| byte.is_ascii_graphic()) {
            return Err(Error::usage("the token must be one word of ASCII characters").with_help(HOW_TO_SET));
        }
        Ok(Self(text.to_owned()))
    }

    /// A new token that is safe in a URL.
    pub fn random() -> Result<Self> {
        let mut bytes = [0; 18];
        getrandom::fill(&mut bytes).map_err(|cause| Error::new(ErrorKind::Io, cause.to_string()))?;
        Ok(Self(BASE64_URL_SAFE.encode(bytes)))
    }

    /// The secret itself.
    pub fn reveal(&self) -> &str {
        &self.0
    }
}

impl std::fmt::Debug for Token {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        f.write_str("Token(..)")
    }
}

/// Fails if the options would let strangers use or teach the model.
pub(crate) fn check_exposure(options: &Options, learns: bool) -> Result<()> {
    let (host, length) = (options.address.ip(), options.token.as_ref().map_or(0, |token| token.0.len()));
    let problem = if !host.is_loopback() && length < STRONG_TOKEN {
        format!("listening on {host} needs a token of at least {STRONG_TOKEN} characters")
    } else if learns && length == 0 {
        "learning needs a token".into()
    } else {
        return Ok(());
    };
    Err(Error::usage(problem).with_help(HOW_TO_SET))
}

/// Fails unless the request may go on. A public route tells nothing about the model.
pub(crate) fn admit(headers: &HeaderMap, token: Option<&Token>, is_public: bool) -> Outcome<()> {
    let header = |name: &str| headers.get(name).map(|value| value.to_str().unwrap_or_default());
    let host = header("host").unwrap_or_default();
    // A site that points its own name at this machine is its own origin. It has no token, but must give its name.
    if token.is_none() && !is_loopback(host) {
        return Err(Failure::new(
            StatusCode::FORBIDDEN,
            "without a token, the server answers only to localhost",
        )
        .with_help("to reach it by another name, as through a proxy, start it with HEDGEROW_TOKEN set"));
    }
    if is_public {
        return Ok(());
    }
    // The browser's own verdict holds behind a proxy that rewrites `Host`, but it is not always sent.
    let is_foreign = match (header("sec-fetch-site"), header("origin")) {
        (Some(site), _) => !matches!(site, "same-origin" | "none"),
        (None, Some(origin)) => origin.split_once("://").is_none_or(|(_, site)| site != host),
        (None, None) => false,
    };
    if is_foreign {
        return Err(Failure::new(StatusCode::FORBIDDEN, "another site's page may not call this server"));
    }
    let Some(Token(token)) = token else { return Ok(()) };
    let (scheme, given) = header("authorization").and_then(|value| value.split_once(' ')).unwrap_or_default();
    if scheme.eq_ignore_ascii_case("bearer") && given.trim().as_bytes().ct_eq(token.as_bytes()).into() {
        return Ok(());
    }
    Err(Failure::new(StatusCode::UNAUTHORIZED, "the token is missing or wrong")
        .with_help("send the header `Authorization: Bearer TOKEN`"))
}

fn is_loopback(host: &str) -> bool {
    host.parse::<Authority>().is_ok_and(|authority| {
        let name = authority.host().trim_matches(['[', ']']);
        name.eq_ignore_ascii_case("localhost") || name.parse::<IpAddr>().is_ok_and(|ip| ip.is_loopback())
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_this_machines_own_names_are_loopback() {
        for host in ["localhost", "LOCALHOST:80", "127.0.0.1:8080", "127.1.2.3", "[::1]:8080"] {
            assert!(is_loopback(host), "{host}");
        }
        for host in ["", "0.0.0.0", "localhost.example", "127.0.0.1.example:80", "localhost@site.example"] {
            assert!(!is_loopback(host), "{host}");
        }
    }
}
