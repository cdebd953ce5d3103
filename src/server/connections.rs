//! Bounds the server's connections, so that clients cannot use up the descriptors that syncs need.
//!
//! Only an answer counts as activity. So one timeout covers a client that sends nothing, one that
//! sends its request a byte at a time, and one that does not read.

use std::collections::HashMap;
use std::future::{Future, Ready, ready};
use std::io::{self, IoSlice};
use std::pin::Pin;
use std::sync::{Arc, Mutex};
use std::task::{Context, Poll};
use std::time::Duration;

use axum_server::accept::Accept;
use rustix::process::{Resource, getrlimit};
use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};
use tokio::net::TcpStream;
use tokio::sync::oneshot;
use tokio::time::{Instant, Sleep, sleep};

use crate::parallel::lock;

const TIMEOUT: Duration = Duration::from_secs(60);
const MAX_CONNECTIONS: u64 = 512;
/// Connections may take at most one in this many of the process's descriptors.
const SHARE_OF_DESCRIPTORS: u64 = 4;

/// Accepts every connection. At the cap it closes another, so that a probe always gets through.
#[derive(Clone)]
pub struct Connections {
    cap: usize,
    timeout: Duration,
    open: Arc<Mutex<Open>>,
}

#[derive(Default)]
struct Open {
    next_id: u64,
    by_id: HashMap<u64, Activity>,
}

struct Activity {
    was_answered: bool,
    last: Instant,
    /// Dropping this closes the connection.
    _keep_open: oneshot::Sender<()>,
}

impl Connections {
    pub fn new() -> Self {
        let descriptors = getrlimit(Resource::Nofile).current.unwrap_or(u64::MAX);
        let cap = (descriptors / SHARE_OF_DESCRIPTORS).clamp(1, MAX_CONNECTIONS) as usize;
        Self { cap, timeout: TIMEOUT, open: Arc::default() }
    }
}

impl<S> Accept<TcpStream, S> for Connections {
    type Stream = Connection;
    type Service = S;
    type Future = Ready<io::Result<(Connection, S)>>;

    fn accept(&self, stream: TcpStream, service: S) -> Self::Future {
        let mut open = lock(&self.open);
        if open.by_id.len() >= self.cap {
            // Silent clients must not push out the working ones, unless most of those are idle.
            let silent = open.by_id.values().filter(|activity| !activity.was_answered).count();
            let spares_answered = silent > self.cap / 4;
            let rank = |it: &Activity| (spares_answered && it.was_answered, it.last);
            let idlest = open.by_id.iter().min_by_key(|(_, activity)| rank(activity));
            if let Some(id) = idlest.map(|(id, _)| *id) {
                open.by_id.remove(&id);
            }
        }
        let (keep_open, evicted) = oneshot::channel();
        open.next_id += 1;
        let id = open.next_id;
        let activity =
            Activity { was_answered: false, last: Instant::now(), _keep_open: keep_open };
        open.by_id.insert(id, activity);
        let deadline = Box::pin(sleep(self.timeout));
        let all = self.clone();
        ready(Ok((Connection { stream, id, all, deadline, evicted, is_closed: false }, service)))
    }
}

pub struct Connection {
    stream: TcpStream,
    id: u64,
    all: Connections,
    deadline: Pin<Box<Sleep>>,
    evicted: oneshot::Receiver<()>,
    is_closed: bool,
}

impl Connection {
    /// Fails once the connection must be closed, and otherwise has the task woken when it must.
    fn check(&mut self, context: &mut Context<'_>) -> io::Result<()> {
        self.is_closed = self.is_closed
            || Pin::new(&mut self.evicted).poll(context).is_ready()
            || self.deadline.as_mut().poll(context).is_ready();
        if self.is_closed { Err(io::ErrorKind::TimedOut.into()) } else { Ok(()) }
    }

    fn note_answer(&mut self) {
        let now = Instant::now();
        self.deadline.as_mut().reset(now + self.all.timeout);
        if let Some(activity) = lock(&self.all.open).by_id.get_mut(&self.id) {
            activity.was_answered = true;
            activity.last = now;
        }
    }
}

impl Drop for Connection {
    fn drop(&mut self) {
        lock(&self.all.open).by_id.remove(&self.id);
    }
}

impl AsyncRead for Connection {
    fn poll_read(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
        buffer: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        self.check(context)?;
        Pin::new(&mut self.stream).poll_read(context, buffer)
    }
}

impl AsyncWrite for Connection {
    fn poll_write(
        self: Pin<&mut Self>,
        context: &mut Context<'_>,
        bytes: &[u8],
    ) -> Poll<io::Result<usize>> {
        self.poll_write_vectored(context, &[IoSlice::new(bytes)])
    }

    fn poll_write_vectored(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
        slices: &[IoSlice<'_>],
    ) -> Poll<io::Result<usize>> {
        self.check(context)?;
        let written = Pin::new(&mut self.stream).poll_write_vectored(context, slices);
        if written.is_ready() {
            self.note_answer();
        }
        written
    }

    /// Otherwise the HTTP library would copy a shared answer for each client.
    fn is_write_vectored(&self) -> bool {
        true
    }

    fn poll_flush(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.stream).poll_flush(context)
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.stream).poll_shutdown(context)
    }
}

#[cfg(test)]
mod tests {
    use std::io::{Read, Write};
    use std::net::{SocketAddr, TcpListener, TcpStream};

    use super::*;
    use crate::runtime;

    fn start(cap: usize, timeout: Duration) -> SocketAddr {
        let socket = TcpListener::bind("127.0.0.1:0").unwrap();
        socket.set_nonblocking(true).unwrap();
        let address = socket.local_addr().unwrap();
        let connections = Connections { cap, timeout, open: Arc::default() };
        let service = axum::Router::new().into_make_service();
        let serve =
            async { axum_server::from_tcp(socket)?.acceptor(connections).serve(service).await };
        runtime::spawn(serve).unwrap();
        address
    }

    fn answer_to(request: &str, mut client: TcpStream) -> String {
        client.set_read_timeout(Some(Duration::from_secs(30))).unwrap();
        client.write_all(request.as_bytes()).unwrap();
        let mut answer = String::new();
        client.read_to_string(&mut answer).unwrap();
        answer
    }

    #[test]
    fn a_client_that_never_ends_its_request_is_cut_off() {
        let address = start(8, Duration::from_millis(100));
        assert_eq!(answer_to("GET / HTTP/1.1\r\n", TcpStream::connect(address).unwrap()), "");
    }

    #[test]
    fn at_the_cap_an_idle_client_makes_room_for_a_new_one() {
        let address = start(1, Duration::from_secs(600));
        let mut idle = TcpStream::connect(address).unwrap();
        idle.write_all(b"GET / HTTP/1.1\r\n\r\n").unwrap();
        idle.read_exact(&mut [0]).unwrap();
        let answer = answer_to("GET / HTTP/1.0\r\n\r\n", TcpStream::connect(address).unwrap());
        assert!(answer.contains("404"), "{answer}");
        assert!(answer_to("", idle).contains("404"));
    }
}
