//! Finds a model's files: in a folder, in the Hugging Face cache, or by downloading them into that cache.

use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;
use std::{env, fs};

use tempfile::NamedTempFile;
use ureq::config::RedirectAuthHeaders;
use ureq::http::Response;
use ureq::tls::{RootCerts, TlsConfig};
use ureq::typestate::WithoutBody;
use ureq::{Agent, Body, RequestBuilder};

use super::unusable;
use crate::{Error, ErrorKind, Message, Monitor, Result, Setting, message};

pub(super) const CONFIG: &str = "config.json";
pub(super) const WEIGHTS: &str = "model.safetensors";

fn without_hub() -> Message {
    message!(
        "give {} a copy of the model's folder, or use {} to train from scratch",
        Setting::Backbone,
        Setting::Backbone.is("none")
    )
}

/// The files of a kind of backbone, besides [`CONFIG`] and [`WEIGHTS`].
pub(super) struct Files {
    pub required: &'static [&'static str],
    pub optional: &'static [&'static str],
}

impl Files {
    fn first_missing(&self, folder: &Path) -> Option<&'static str> {
        [CONFIG, WEIGHTS].iter().chain(self.required).copied().find(|file| !folder.join(file).is_file())
    }
}

/// The hub's address and the local cache, in the layout that the `huggingface_hub` library uses.
pub(super) struct Hub {
    endpoint: String,
    cache: PathBuf,
    token: Option<String>,
    offline: bool,
}

impl Hub {
    pub fn from_environment() -> Self {
        let variable = |name| env::var(name).ok().filter(|value| !value.is_empty());
        let path = |name| variable(name).map(PathBuf::from);
        let caches = path("XDG_CACHE_HOME").unwrap_or(env::home_dir().unwrap_or_default().join(".cache"));
        let home = path("HF_HOME").unwrap_or(caches.join("huggingface"));
        Self {
            endpoint: variable("HF_ENDPOINT").unwrap_or("https://huggingface.co".into()),
            cache: path("HF_HUB_CACHE").unwrap_or(home.join("hub")),
            token: variable("HF_TOKEN").or_else(|| fs::read_to_string(home.join("token")).ok()),
            offline: variable("HF_HUB_OFFLINE")
                .is_some_and(|value| ["1", "on", "yes", "true"].contains(&&*value.to_lowercase())),
        }
    }

    /// The folder that holds the model. `accept` may refuse its [`CONFIG`] before the rest is downloaded.
    pub fn locate(
        &self,
        id_or_dir: &str,
        files: &Files,
        accept: impl Fn(&Path) -> Result<()>,
        monitor: &Monitor,
    ) -> Result<PathBuf> {
        let folder = Path::new(id_or_dir);
        if folder.is_dir() {
            if folder.join(CONFIG).is_file() {
                accept(folder)?;
            }
            return match files.first_missing(folder) {
                Some(file) => Err(unusable(format!("this backbone has no {file}")).in_file(folder)),
                None => Ok(folder.into()),
            };
        }
        if id_or_dir.split('/').count() > 2 || !id_or_dir.split('/').all(is_name) {
            return Err(unusable(format!(
                "the backbone {id_or_dir:?} is neither a folder nor a Hugging Face id"
            )));
        }

        let repository = self.cache.join(format!("models--{}", id_or_dir.replace('/', "--")));
        if let Ok(commit) = fs::read_to_string(repository.join("refs/main")) {
            let snapshot = repository.join("snapshots").join(commit.trim());
            if snapshot.join(CONFIG).is_file() {
                accept(&snapshot)?;
            }
            if files.first_missing(&snapshot).is_none() {
                return Ok(snapshot);
            }
        }
        if self.offline {
            return Err(unavailable(id_or_dir, "it is not in the cache, and HF_HUB_OFFLINE is set"));
        }
        Download { hub: self, agent: agent(), id: id_or_dir, monitor }.snapshot(&repository, files, accept)
    }
}

/// Whether this can be one part of an id, and so of a path inside the cache.
fn is_name(part: &str) -> bool {
    part.starts_with(|c: char| c.is_ascii_alphanumeric() || c == '_')
        && part.chars().all(|c| c.is_ascii_alphanumeric() || "-_.".contains(c))
}

fn unavailable(id: &str, cause: impl std::fmt::Display) -> Error {
    Error::new(ErrorKind::Backbone, format!("cannot download the backbone {id}: {cause}"))
        .with_help(without_hub())
}

#[allow(
    deprecated,
    reason = "for its lack of post-quantum key exchange; the other provider is a large C build"
)]
fn agent() -> Agent {
    let tls = TlsConfig::builder()
        .root_certs(RootCerts::PlatformVerifier)
        .unversioned_rustls_crypto_provider(Arc::new(rustls::crypto::ring::default_provider()));
    Agent::config_builder()
        .tls_config(tls.build())
        .user_agent(concat!("hedgerow/", env!("CARGO_PKG_VERSION")))
        .redirect_auth_headers(RedirectAuthHeaders::SameHost)
        .timeout_resolve(Some(Duration::from_secs(15)))
        .timeout_connect(Some(Duration::from_secs(15)))
        .timeout_per_read(Some(Duration::from_secs(300)))
        .build()
        .into()
}

struct Download<'a> {
    hub: &'a Hub,
    agent: Agent,
    id: &'a str,
    monitor: &'a Monitor,
}

impl Download<'_> {
    /// Fetches what is missing of the latest commit, and returns its folder.
    fn snapshot(
        &self,
        repository: &Path,
        files: &Files,
        accept: impl Fn(&Path) -> Result<()>,
    ) -> Result<PathBuf> {
        let head = self.request(Agent::head, "main", CONFIG)?;
        let head = head.ok_or_else(|| unavailable(self.id, "there is no such model"))?;
        let commit = (head.headers().get("x-repo-commit").and_then(|commit| commit.to_str().ok()))
            .filter(|commit| is_name(commit))
            .ok_or_else(|| unavailable(self.id, format!("{} does not answer as a hub", self.hub.endpoint)))?;
        let snapshot = repository.join("snapshots").join(commit);
        // The weights come last, so that their presence means that the optional files were looked for.
        for &file in [CONFIG].iter().chain(files.optional).chain(files.required).chain(&[WEIGHTS]) {
            if !snapshot.join(file).is_file() {
                match self.request(Agent::get, commit, file)? {
                    Some(response) => self.save(response, &snapshot, file)?,
                    None if files.optional.contains(&file) => {}
                    None => return Err(unusable(format!("the backbone {} has no {file}", self.id))),
                }
            }
            if file == CONFIG {
                accept(&snapshot)?;
            }
        }
        write_whole(&repository.join("refs"), "main", |out| Ok(out.write_all(commit.as_bytes())))?;
        Ok(snapshot)
    }

    /// The response for a file, unless the hub has none of that name.
    fn request(
        &self,
        method: fn(&Agent, String) -> RequestBuilder<WithoutBody>,
        revision: &str,
        file: &str,
    ) -> Result<Option<Response<Body>>> {
        let endpoint = self.hub.endpoint.trim_end_matches('/');
        let mut request = method(&self.agent, format!("{endpoint}/{}/resolve/{revision}/{file}", self.id));
        if let Some(token) = &self.hub.token {
            request = request.header("authorization", format!("Bearer {}", token.trim()));
        }
        match request.call() {
            Ok(response) => Ok(Some(response)),
            Err(ureq::Error::StatusCode(404)) => Ok(None),
            Err(ureq::Error::StatusCode(401 | 403)) => {
                Err(unavailable(self.id, "there is no such model, or it needs an HF_TOKEN with access to it"))
            }
            Err(cause) => Err(unavailable(self.id, cause)),
        }
    }

    fn save(&self, mut response: Response<Body>, folder: &Path, file: &str) -> Result<()> {
        let bytes = response.body().content_length().unwrap_or(0);
        let monitor = if file == WEIGHTS { self.monitor } else { &Monitor::default() };
        monitor.stage(&format!("Downloading {}", self.id), bytes as usize);
        let (mut body, mut buffer) = (response.body_mut().as_reader(), vec![0; 1 << 18]);
        write_whole(folder, file, |out| {
            loop {
                // The reader fails if the body ends short of its stated length.
                let count = body.read(&mut buffer).map_err(|cause| unavailable(self.id, cause))?;
                monitor.advance(count)?;
                let written = out.write_all(&buffer[..count]);
                if count == 0 || written.is_err() {
                    return Ok(written);
                }
            }
        })
    }
}

/// Makes a file appear whole or not at all. The inner result of `write` is that of the disk.
fn write_whole(
    folder: &Path,
    name: &str,
    write: impl FnOnce(&mut NamedTempFile) -> Result<io::Result<()>>,
) -> Result<()> {
    let failed = |cause| Error::io(folder, cause).with_help("set HF_HOME to a writable folder with room");
    fs::create_dir_all(folder).map_err(failed)?;
    // Created as any file is, not for the owner alone: users share caches.
    let mut file =
        tempfile::Builder::new().make_in(folder, |path| fs::File::create_new(path)).map_err(failed)?;
    write(&mut file)?.and_then(|()| file.as_file().sync_all()).map_err(failed)?;
    file.persist(folder.join(name)).map(drop).map_err(|cause| failed(cause.error))
}

#[cfg(test)]
mod tests {
    use std::io::BufRead;
    use std::net::TcpListener;

    use super::*;

    const FILES: Files = Files { required: &["tokenizer.json"], optional: &["absent.json"] };

    /// A hub that answers five requests, each file holding its own address, and returns their headers.
    fn serve(cache: &Path, cut_weights: bool) -> (Hub, std::thread::JoinHandle<String>) {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let endpoint = format!("http://{}", listener.local_addr().unwrap());
        let answer = move |mut stream: std::net::TcpStream| {
            let lines = io::BufReader::new(&stream).lines().map(Result::unwrap);
            let head = lines.take_while(|line| !line.is_empty()).collect::<Vec<_>>().join("\n");
            let path = head.split(' ').nth(1).unwrap();
            let status = if path.contains("absent") { 404 } else { 200 };
            let length = path.len() + usize::from(cut_weights && path.ends_with(WEIGHTS));
            let headers = format!("connection: close\r\nx-repo-commit: abc\r\ncontent-length: {length}");
            write!(stream, "HTTP/1.1 {status} -\r\n{headers}\r\n\r\n{path}").ok();
            head
        };
        let server = std::thread::spawn(move || listener.incoming().take(5).flatten().map(answer).collect());
        (Hub { endpoint, cache: cache.into(), token: Some("secret".into()), offline: false }, server)
    }

    fn locate(hub: &Hub, id: &str) -> Result<PathBuf> {
        hub.locate(id, &FILES, |_| Ok(()), &Monitor::default())
    }

    #[test]
    fn a_download_lands_in_the_standard_cache_and_then_needs_no_network() {
        let cache = tempfile::tempdir().unwrap();
        let (mut hub, server) = serve(cache.path(), false);
        let folder = locate(&hub, "maker/model").unwrap();
        assert_eq!(folder, cache.path().join("models--maker--model/snapshots/abc"));
        assert_eq!(fs::read(folder.join(WEIGHTS)).unwrap(), b"/maker/model/resolve/abc/model.safetensors");
        assert_eq!(server.join().unwrap().matches("Bearer secret").count(), 5);

        hub.offline = true;
        assert_eq!(locate(&hub, "maker/model").unwrap(), folder);
        let help = locate(&hub, "maker/other").unwrap_err().help().unwrap().to_owned();
        assert!(help.contains("`backbone = none`") && help.contains("a copy of the model's folder"));
        assert!(locate(&hub, "../model").unwrap_err().to_string().contains("neither a folder"));
    }

    #[test]
    fn a_broken_download_leaves_no_weights() {
        let cache = tempfile::tempdir().unwrap();
        let error = locate(&serve(cache.path(), true).0, "model").unwrap_err();
        assert_eq!(error.help(), Some(&*without_hub()));
        assert_eq!(fs::read_dir(cache.path().join("models--model/snapshots/abc")).unwrap().count(), 2);
    }
}
