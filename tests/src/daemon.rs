//! Real servers on loopback, which last as long as their values.

use std::net::{TcpListener, TcpStream};
use std::process::{Child, Command, Stdio};
use std::sync::LazyLock;
use std::sync::atomic::{AtomicU16, Ordering};

use crate::{Site, tool, unpacked_tool, wait_until};

pub struct Daemon {
    child: Child,
    pub url: String,
}

/// Each is given out once, from below the range that the kernel gives to connections, so that
/// nothing takes it before its server has started.
pub(crate) fn free_ports<const N: usize>() -> [u16; N] {
    static NEXT: LazyLock<AtomicU16> =
        LazyLock::new(|| AtomicU16::new(10_000 + (std::process::id() % 10) as u16 * 2_000));
    [(); N].map(|()| {
        std::iter::repeat_with(|| NEXT.fetch_add(1, Ordering::Relaxed))
            .take(1000)
            .find(|port| TcpListener::bind(("127.0.0.1", *port)).is_ok())
            .expect("loopback has a free port")
    })
}

impl Daemon {
    fn start(command: &mut Command, port: u16) -> Self {
        let child = command.stdout(Stdio::null()).stderr(Stdio::null()).spawn();
        let daemon = Self {
            child: child.expect("the server starts"),
            url: format!("http://127.0.0.1:{port}"),
        };
        wait_until("the server listens", || {
            TcpStream::connect(("127.0.0.1", port)).is_ok()
        });
        daemon
    }

    /// Serves the site's folder, and logs requests to `access.log` there.
    pub fn nginx(site: &Site) -> Self {
        let [port] = free_ports();
        let scratch = ["client_body", "proxy", "fastcgi", "uwsgi", "scgi"];
        let scratch = scratch
            .map(|kind| format!("{kind}_temp_path nginx;"))
            .concat();
        site.write(
            "nginx.conf",
            format!(
                "daemon off; master_process off; pid nginx.pid; events {{}}
                 http {{ {scratch} access_log access.log; server {{ listen 127.0.0.1:{port}; root .; }} }}"
            ),
        );
        let mut nginx = site.program(tool("/usr/sbin/nginx", "nginx-light"));
        nginx.args(["-e", "stderr", "-c", "nginx.conf", "-p"]);
        Self::start(nginx.arg(site.path("")), port)
    }

    /// Serves the site's folder over TLS, with a self-signed certificate in `tls.crt`.
    pub fn tls(site: &Site) -> Self {
        let ([port], openssl) = (free_ports(), tool("/usr/bin/openssl", "openssl"));
        site.sh(&format!(
            "{openssl} req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -keyout tls.key -out tls.crt \
               -subj /CN=test -addext subjectAltName=IP:127.0.0.1 -addext basicConstraints=CA:FALSE"
        ))
        .ok();
        let mut server = site.program(openssl);
        let arguments =
            format!("s_server -WWW -key tls.key -cert tls.crt -accept 127.0.0.1:{port}");
        let mut daemon = Self::start(server.args(arguments.split(' ')), port);
        daemon.url = daemon.url.replace("http", "https");
        daemon
    }

    /// An S3 server, which makes buckets as they are written to.
    pub fn s3(site: &Site) -> Self {
        let ports: [u16; 8] = free_ports();
        let mut weed = site.program(unpacked_tool("seaweedfs/bin/weed"));
        weed.args([
            "server",
            "-s3",
            "-ip=127.0.0.1",
            "-ip.bind=127.0.0.1",
            "-dir=.",
        ])
        .args(["-master.telemetry=false", "-s3.port.iceberg=0"])
        .args(["-master.volumeSizeLimitMB=100", "-volume.max=50"])
        .env("AWS_ACCESS_KEY_ID", "tester")
        .env("AWS_SECRET_ACCESS_KEY", "hush-hush");
        for (part, ports) in ["s3", "master", "volume", "filer"]
            .iter()
            .zip(ports.chunks(2))
        {
            weed.arg(format!("-{part}.port={}", ports[0]));
            weed.arg(format!("-{part}.port.grpc={}", ports[1]));
        }
        Self::start(&mut weed, ports[0])
    }

    /// A shell line that lets rstore use the S3 server.
    pub fn credentials(&self) -> String {
        let keys = "AWS_ACCESS_KEY_ID=tester AWS_SECRET_ACCESS_KEY=hush-hush";
        format!("export AWS_ENDPOINT_URL={} {keys}", self.url)
    }
}

impl Drop for Daemon {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}
