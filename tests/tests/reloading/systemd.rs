//! What a `Type=notify-reload` unit tells systemd, on a datagram socket that stands in for it.

use lifespan::{Error, Handle, Task, lifespan};
use lifespan_tests::process::Process;
use lifespan_tests::soon;
use tempfile::TempDir;
use tokio::net::UnixDatagram;

use crate::program::program;
use crate::sighup::Service;

const READY: &str = "READY=1\n";

struct Systemd {
    socket: UnixDatagram,
    folder: TempDir,
}

impl Systemd {
    fn new() -> Self {
        let folder = TempDir::new().unwrap();
        Self { socket: UnixDatagram::bind(folder.path().join("notify")).unwrap(), folder }
    }

    async fn launch(&self) -> Service {
        Service::launch(|it| it.env("NOTIFY_SOCKET", self.folder.path().join("notify"))).await
    }

    async fn start(&self) -> Service {
        let mut service = self.launch().await;
        service.tell("1");
        assert_eq!(self.next().await, READY);
        service
    }

    /// The next message that does more than extend a timeout.
    async fn next(&self) -> String {
        loop {
            let mut message = Vec::with_capacity(256);
            soon("a notification", self.socket.recv_buf(&mut message)).await.unwrap();
            if !message.starts_with(b"EXTEND_TIMEOUT_USEC") {
                return String::from_utf8(message).unwrap();
            }
        }
    }

    /// Expects the message that a reload begins, and gives its time.
    async fn reloading(&self) -> u64 {
        let message = self.next().await;
        let time = message.strip_prefix("RELOADING=1\nMONOTONIC_USEC=").expect(&message);
        time.lines().next().unwrap().parse().unwrap()
    }

    /// Expects that nothing has been sent since the last message, by sending one itself.
    async fn assert_quiet(&self) {
        self.socket.send_to(b"quiet", self.folder.path().join("notify")).await.unwrap();
        assert_eq!(self.next().await, "quiet");
    }
}

/// Without a `READY=1` after a failure, `systemctl reload` would hang until its timeout.
#[tokio::test]
async fn each_reload_is_announced_with_its_time_and_ends_in_ready_even_if_it_fails() {
    let systemd = Systemd::new();
    let (mut service, mut last) = (systemd.start().await, 0);
    for (read, limit) in (2..).zip(["2", "not a number", "2"]) {
        service.hang_up();
        let time = systemd.reloading().await;
        assert!(std::mem::replace(&mut last, time) < time);
        service.wait_for_read(read).await;
        systemd.assert_quiet().await;
        service.tell(limit);
        assert_eq!(systemd.next().await, READY);
    }
}

#[tokio::test]
async fn a_reload_that_is_asked_for_during_the_start_comes_after_ready() {
    let systemd = Systemd::new();
    let mut service = systemd.launch().await;
    service.hang_up();
    service.tell("1");
    assert_eq!(systemd.next().await, READY);
    systemd.reloading().await;
    service.tell("2");
    assert_eq!(systemd.next().await, READY);
}

#[tokio::test]
async fn a_reload_that_the_stop_abandons_does_not_end_in_ready() {
    let systemd = Systemd::new();
    let service = systemd.start().await;
    service.hang_up();
    systemd.reloading().await;
    service.wait_for_read(2).await;
    service.stop().await;
    assert!(systemd.next().await.starts_with("STOPPING=1\n"));
    systemd.assert_quiet().await;
}

#[tokio::test]
async fn a_fields_own_timer_is_not_a_reload_of_the_unit() {
    #[lifespan]
    struct App {
        #[resource(acquire = std::time::Instant::now(), reload_every = "10ms")]
        read_at: std::time::Instant,
        #[task(run = { Handle::changed(&app).await; Handle::request_stop(&app) }, once)]
        quit: Task,
    }
    #[lifespan::main]
    async fn main() -> Result<(), Error> {
        App::builder().serve(()).await
    }
    let (mut command, systemd) = (program(main), Systemd::new());
    command.env("NOTIFY_SOCKET", systemd.folder.path().join("notify"));
    Process::start(command).exit().await.code(0);
    assert_eq!(systemd.next().await, READY);
    assert!(systemd.next().await.starts_with("STOPPING=1\n"));
}

#[tokio::test]
async fn a_slow_reload_keeps_extending_the_timeout() {
    let systemd = Systemd::new();
    let service = systemd.start().await;
    service.hang_up();
    systemd.reloading().await;
    let mut message = Vec::with_capacity(256);
    soon("an extension", systemd.socket.recv_buf(&mut message)).await.unwrap();
    assert!(message.starts_with(b"EXTEND_TIMEOUT_USEC"));
}
