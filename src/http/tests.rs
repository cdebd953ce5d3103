//! Requests to a server on loopback that follows a script.

use std::collections::BTreeMap;
use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;

use reqwest::StatusCode;
use serde_json::Value;

use super::{Http, Reply, plain_url};
use crate::error::{Error, Result};

const SECRET: &str = "open sesame";

fn get(http: &Http, server: &TcpListener) -> Result<Reply> {
    let url = format!("http://{}/v1/config", server.local_addr().unwrap());
    http.send(&http.client.get(url).build().unwrap(), |_| Ok(vec![SECRET.to_owned()]))
}

/// Sends one request to a server that gives these replies in turn. Each is a status, with any
/// headers on further lines, and a body. The server then stops, so a further try would fail.
fn final_reply(script: &'static [(&str, &str)]) -> Reply {
    let server = TcpListener::bind("127.0.0.1:0").unwrap();
    let acceptor = server.try_clone().unwrap();
    std::thread::spawn(move || {
        for (head, body) in script {
            let (mut stream, _) = acceptor.accept().unwrap();
            BufReader::new(&stream).lines().find(|line| line.as_ref().unwrap().is_empty());
            write!(stream, "HTTP/1.1 {head}\r\nConnection: close\r\n\r\n{body}").unwrap();
        }
    });
    get(&with_timeout("5000").unwrap(), &server).unwrap()
}

fn with_timeout(milliseconds: &str) -> Result<Http> {
    Http::new(&BTreeMap::from([("rest.client.socket-timeout-ms".into(), milliseconds.into())]))
}

#[test]
fn a_busy_server_is_asked_again() {
    let reply = final_reply(&[("503 Busy", ""), ("429 Busy", ""), ("200 OK", "7")]);
    assert_eq!(reply.json::<u32>().unwrap(), 7);
}

#[test]
fn a_pause_that_is_too_long_is_not_waited_for() {
    let reply = final_reply(&[("429 Busy\r\nRetry-After: 3600", ""), ("200 OK", "")]);
    assert_eq!(reply.status, StatusCode::TOO_MANY_REQUESTS);
}

#[test]
fn a_redirect_is_not_followed() {
    let reply = final_reply(&[("307 Moved\r\nLocation: /other", ""), ("200 OK", "")]);
    assert!(reply.error().to_string().ends_with("Give the URL that it redirects to"));
}

#[test]
fn an_echoed_secret_is_masked() {
    const BODY: &str = r#"{"error": "denied", "error_description": "open sesame, open+sesame"}"#;
    let error = final_reply(&[("401 No", BODY)]).json::<Value>().unwrap_err().to_string();
    assert!(error.contains("401 Unauthorized denied ***, ***. Check the catalog's"), "{error}");
}

#[test]
fn a_reply_that_cannot_be_decoded_is_not_quoted() {
    let error = final_reply(&[("200 OK", "\"vended\"")]).json::<u32>().unwrap_err().to_string();
    assert!(error.contains("is not the JSON that a catalog sends"), "{error}");
    assert!(!error.contains("vended"), "{error}");
}

#[test]
fn a_server_that_hangs_is_soon_left_alone() {
    let server = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("http://{}", server.local_addr().unwrap());
    let http = with_timeout("20").unwrap();
    let request = http.client.post(url).build().unwrap();
    let send = || http.send(&request, |_| Ok(Vec::new())).err().unwrap();
    for _ in 0..2 {
        assert!(matches!(send(), Error::Service { source: Some(_), .. }));
    }
    assert!(send().to_string().contains("has stopped answering"));
}

#[test]
fn a_timeout_must_be_a_number() {
    assert!(matches!(with_timeout("soon"), Err(Error::Usage(_))));
}

#[test]
fn a_url_with_credentials_is_rejected_without_being_quoted() {
    assert!(plain_url("https://localhost/api", "the URL").is_ok());
    for url in ["http://me:sesame@localhost", "http://localhost?key=sesame", "ftp://sesame"] {
        assert!(!plain_url(url, "the URL").unwrap_err().to_string().contains("sesame"));
    }
}
