//! A web server on loopback that answers as a test tells it to.

use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;

pub enum Reply {
    Body(Vec<u8>),
    /// With `Content-Encoding: gzip`, as some servers send any `.gz`.
    CalledGzip(Vec<u8>),
    Status(u16),
    /// Promises these bytes, and hangs up half way.
    Cut(Vec<u8>),
    /// Promises these bytes, and falls silent half way.
    Stall(Vec<u8>),
}

pub struct Server {
    pub address: String,
}

impl Server {
    /// `answer` is given each request's path.
    pub fn start(mut answer: impl FnMut(&str) -> Reply + Send + 'static) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").expect("loopback is up");
        let address = listener.local_addr().expect("it is bound").to_string();
        std::thread::spawn(move || {
            let mut stalled = Vec::new();
            for mut stream in listener.incoming().flatten() {
                let lines = BufReader::new(&stream).lines().map_while(Result::ok);
                let head: Vec<String> = lines.take_while(|line| !line.is_empty()).collect();
                let Some(path) = head.first().and_then(|line| line.split(' ').nth(1)) else {
                    continue;
                };
                let reply = answer(path);
                let encoding = match reply {
                    Reply::CalledGzip(_) => "Content-Encoding: gzip\r\n",
                    _ => "",
                };
                let (status, sent, body) = match reply {
                    Reply::Body(body) | Reply::CalledGzip(body) => (200, body.len(), body),
                    Reply::Status(status) => (status, 0, Vec::new()),
                    Reply::Cut(body) => (200, body.len() / 2, body),
                    Reply::Stall(body) => {
                        stalled.push(stream.try_clone());
                        (200, body.len() / 2, body)
                    }
                };
                let length = body.len();
                let _ = write!(
                    stream,
                    "HTTP/1.1 {status} -\r\n{encoding}Content-Length: {length}\r\nConnection: close\r\n\r\n"
                );
                let _ = stream.write_all(&body[..sent]);
            }
        });
        Self { address }
    }
}
