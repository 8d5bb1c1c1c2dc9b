//! `hedgerow serve`.

use std::net::{IpAddr, Ipv4Addr, SocketAddr};
use std::path::PathBuf;
use std::time::Duration;
use std::{env, fs};

use clap::value_parser;
use hedgerow::{Error, Kind};
use hedgerow_server::{Options, Served, Server, Token};
use serde_json::json;

use crate::options::ReadArguments;
use crate::{Context, show};

#[derive(clap::Args)]
pub struct Serve {
    /// The model
    model: PathBuf,
    /// The port, or 0 for any free one
    #[arg(long, value_name = "N", default_value_t = 8080)]
    port: u16,
    /// The address to listen on; any but loopback needs a token
    #[arg(long, value_name = "IP", default_value = "127.0.0.1", value_parser = host)]
    host: IpAddr,
    /// A file with the token that clients must send [default: the HEDGEROW_TOKEN variable]
    #[arg(long, value_name = "FILE")]
    token_file: Option<PathBuf>,
    /// Take corrections and save them in MODEL; without a token, one is made and printed
    #[arg(long)]
    learn: bool,
    /// Show the model's nearest examples from this data, to anyone who may call the server
    #[arg(long, value_name = "DATA")]
    examples: Option<PathBuf>,
    /// The largest request [default: 2 for text, else 32]
    #[arg(long, value_name = "MIB", value_parser = value_parser!(u32).range(1..=1024))]
    max_body: Option<u32>,
    /// The most requests that may wait; more are refused with 503
    #[arg(long, value_name = "N", default_value_t = 512, value_parser = value_parser!(u16).range(1..))]
    max_queue: u16,
    /// How long a client may take to send or read, a request may take, and a shutdown may drain
    #[arg(long, value_name = "SECONDS", default_value_t = 30, value_parser = value_parser!(u16).range(1..))]
    timeout: u16,
    #[command(flatten)]
    read: ReadArguments,
}

fn host(text: &str) -> Result<IpAddr, std::net::AddrParseError> {
    if text == "localhost" { Ok(Ipv4Addr::LOCALHOST.into()) } else { text.parse() }
}

impl Serve {
    pub fn run(self, context: &Context) -> anyhow::Result<()> {
        let given = self.token()?;
        let made =
            (given.is_none() && self.learn && self.host.is_loopback()).then(Token::random).transpose()?;
        let mut served = Served::open(&self.model, self.learn, &context.monitor)?;
        if let Some(path) = &self.examples {
            served.show_examples(self.read.rows(path, &served.model())?.flatten().collect());
        }
        // A megabyte of text is seconds of work; one of a photo is not.
        let usual_body = if served.model().schema().kind == Kind::Text { 2 } else { 32 };
        let options = Options {
            address: SocketAddr::new(self.host, self.port),
            token: given.or(made.clone()),
            max_body: self.max_body.unwrap_or(usual_body) << 20,
            max_queue: self.max_queue.into(),
            timeout: Duration::from_secs(self.timeout.into()),
        };
        let server = Server::bind(served, options)?;
        context.progress.clear();
        if !self.host.is_loopback() {
            show::note(
                "The token and the inputs travel unencrypted: put a TLS proxy in front of the server.",
            );
        }
        Ok(server.run(|address| {
            let (url, token) = (format!("http://{address}"), made.as_ref().map(Token::reveal));
            let page = token.map_or(format!("{url}/"), |token| format!("{url}/#token={token}"));
            // A closed standard output is no reason not to serve.
            let _ = show::result(context.json, &json!({"url": url, "token": token}), || {
                format!("Serving on {page}\nPress Ctrl-C to stop.")
            });
        })?)
    }

    /// It is no argument, as every user of a machine can read those.
    fn token(&self) -> hedgerow::Result<Option<Token>> {
        let text = match &self.token_file {
            Some(path) => Some(fs::read_to_string(path).map_err(|cause| Error::io(path, cause))?),
            None => env::var_os("HEDGEROW_TOKEN").map(|text| text.to_string_lossy().into_owned()),
        };
        text.as_deref().map(Token::new).transpose()
    }
}
