//! A web server on loopback that answers as a test tells it to.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpListener;

pub enum Reply {
    Body(Vec<u8>),
    /// With `Content-Encoding: gzip`, as some servers send any `.gz`.
    CalledGzip(Vec<u8>),
    Status(u16),
    /// A 429 that asks for a wait of one second.
    Busy,
    /// A 206 for all from this offset, which hangs up after so many bytes.
    Part(Vec<u8>, usize, usize),
    /// Promises these bytes, and hangs up half way.
    Cut(Vec<u8>),
    /// Promises these bytes, and falls silent half way.
    Stall(Vec<u8>),
}

pub struct Request {
    pub path: String,
    head: Vec<String>,
    pub body: String,
}

impl Request {
    /// Empty if there is none.
    pub fn header(&self, name: &str) -> &str {
        let mut headers = self.head.iter().filter_map(|line| line.split_once(": "));
        let found = headers.find(|(key, _)| key.eq_ignore_ascii_case(name));
        found.map_or("", |(_, value)| value)
    }

    /// Where its range starts.
    pub fn start(&self) -> usize {
        let start = self.header("range").split(['=', '-']).nth(1);
        start.map_or(0, |start| start.parse().expect("it is a number"))
    }
}

pub struct Server {
    pub address: String,
}

impl Server {
    /// `answer` is given each request's path.
    pub fn start(mut answer: impl FnMut(&str) -> Reply + Send + 'static) -> Self {
        Self::watching(move |request| answer(&request.path))
    }

    pub fn watching(mut answer: impl FnMut(&Request) -> Reply + Send + 'static) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").expect("loopback is up");
        let address = listener.local_addr().expect("it is bound").to_string();
        std::thread::spawn(move || {
            let mut stalled = Vec::new();
            for mut stream in listener.incoming().flatten() {
                let mut input = BufReader::new(&stream);
                let lines = input.by_ref().lines().map_while(Result::ok);
                let head: Vec<String> = lines.take_while(|line| !line.is_empty()).collect();
                let Some(path) = head.first().and_then(|line| line.split(' ').nth(1)) else {
                    continue;
                };
                let mut request = Request {
                    path: path.to_owned(),
                    head,
                    body: String::new(),
                };
                let length = request.header("content-length").parse().unwrap_or(0);
                let _ = input.take(length).read_to_string(&mut request.body);
                let reply = answer(&request);
                let header = match &reply {
                    Reply::CalledGzip(_) => "Content-Encoding: gzip\r\n".to_owned(),
                    Reply::Busy => "Retry-After: 1\r\n".to_owned(),
                    Reply::Part(whole, start, _) => {
                        let size = whole.len();
                        format!("Content-Range: bytes {start}-{}/{size}\r\n", size - 1)
                    }
                    _ => String::new(),
                };
                let (status, sent, body) = match reply {
                    Reply::Body(body) | Reply::CalledGzip(body) => (200, body.len(), body),
                    Reply::Status(status) => (status, 0, Vec::new()),
                    Reply::Busy => (429, 0, Vec::new()),
                    Reply::Part(whole, start, most) => {
                        (206, most.min(whole.len() - start), whole[start..].into())
                    }
                    Reply::Cut(body) => (200, body.len() / 2, body),
                    Reply::Stall(body) => {
                        stalled.push(stream.try_clone());
                        (200, body.len() / 2, body)
                    }
                };
                let length = body.len();
                let _ = write!(
                    stream,
                    "HTTP/1.1 {status} -\r\n{header}Content-Length: {length}\r\nConnection: close\r\n\r\n"
                );
                let _ = stream.write_all(&body[..sent]);
            }
        });
        Self { address }
    }
}
