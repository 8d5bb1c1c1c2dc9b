//! A server in a child process, and a client plain enough to misbehave.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpStream;
use std::process::{Child, Command, Stdio};
use std::time::Duration;

use serde_json::Value;

use crate::description;
use crate::models::Trained;

pub const JSON: &str = "Content-Type: application/json";
pub const FILE: &str = "Content-Type: application/octet-stream";

pub struct Server {
    pub process: Child,
    pub address: String,
    /// Sent with every request.
    pub token: Option<String>,
}

#[derive(Debug)]
pub struct Reply {
    pub status: u16,
    /// In lower case.
    pub headers: String,
    pub text: String,
}

impl Server {
    pub fn start(model: &Trained, options: &str) -> Self {
        Self::spawn(&mut model.command(&format!("serve model --port 0 --json {options}")))
    }

    pub fn spawn(command: &mut Command) -> Self {
        let mut process = command.stdout(Stdio::piped()).spawn().unwrap();
        let line = BufReader::new(process.stdout.take().unwrap()).lines().next().expect("an address");
        let ready: Value = serde_json::from_str(&line.unwrap()).unwrap();
        let address = ready["url"].as_str().unwrap().replace("http://", "");
        Self { process, address, token: ready["token"].as_str().map(String::from) }
    }

    pub fn connect(&self) -> TcpStream {
        let stream = TcpStream::connect(&self.address).unwrap();
        stream.set_read_timeout(Some(Duration::from_secs(60))).unwrap();
        stream
    }

    /// Sends the head of a request such as `POST /predict`, with a body of `length` to come.
    pub fn begin(&self, route: &str, headers: &[&str], length: usize) -> TcpStream {
        let mut lines = vec![format!("{route} HTTP/1.1"), format!("Content-Length: {length}")];
        lines.extend(headers.iter().chain(&["Connection: close"]).map(|&line| line.to_owned()));
        if !headers.iter().any(|line| line.starts_with("Host")) {
            lines.push(format!("Host: {}", self.address));
        }
        lines.extend(self.token.iter().map(|token| format!("Authorization: Bearer {token}")));
        let mut stream = self.connect();
        stream.write_all((lines.join("\r\n") + "\r\n\r\n").as_bytes()).unwrap();
        stream
    }

    /// One exchange, which must agree with the server's OpenAPI description.
    pub fn send(&self, route: &str, headers: &[&str], body: impl AsRef<[u8]>) -> Reply {
        let mut stream = self.begin(route, headers, body.as_ref().len());
        // A refusal may come before the body is sent.
        let _ = stream.write_all(body.as_ref());
        let reply = Reply::read(stream);
        description::check(route, body.as_ref(), &reply);
        reply
    }

    pub fn get(&self, path: &str) -> Reply {
        self.send(&format!("GET {path}"), &[], "")
    }

    pub fn post(&self, path: &str, body: Value) -> Reply {
        self.send(&format!("POST {path}"), &[JSON], body.to_string())
    }

    pub fn metric(&self, name: &str) -> f64 {
        let text = self.get("/metrics").text;
        let value = text.lines().find_map(|line| line.strip_prefix(&format!("hedgerow_{name} ")));
        value.expect(name).parse().unwrap()
    }

    pub fn terminate(&self) {
        let kill = format!("kill -TERM {}", self.process.id());
        assert!(Command::new("sh").args(["-c", &kill]).status().unwrap().success());
    }
}

/// As with `kill -9`.
impl Drop for Server {
    fn drop(&mut self) {
        let _ = self.process.kill().and_then(|()| self.process.wait());
    }
}

impl Reply {
    pub fn read(mut stream: TcpStream) -> Self {
        let mut bytes = Vec::new();
        let ending = stream.read_to_end(&mut bytes);
        let text = String::from_utf8(bytes).unwrap();
        let (head, body) = text.split_once("\r\n\r\n").unwrap_or_else(|| panic!("no reply: {ending:?}"));
        Self { status: head[9..12].parse().unwrap(), headers: head.to_lowercase(), text: body.into() }
    }

    #[track_caller]
    pub fn ok(self) -> Value {
        assert_eq!(self.status, 200, "{}", self.text);
        serde_json::from_str(&self.text).unwrap()
    }

    #[track_caller]
    pub fn refused(self, status: u16, cause: &str) {
        assert!(self.status == status && self.text.contains(cause), "{self:?}");
    }
}

#[track_caller]
pub fn wait_until(holds: impl Fn() -> bool) {
    let has_held = (0..6000).any(|_| {
        std::thread::sleep(Duration::from_millis(10));
        holds()
    });
    assert!(has_held);
}
