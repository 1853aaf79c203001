use std::io::{Read, Write};
use std::net::TcpListener;
use std::sync::Arc;

use rustls::pki_types::PrivatePkcs8KeyDer;
use rustls::{ServerConfig, ServerConnection, StreamOwned};

use super::*;
use px_base::env::Env;

/// Lists one model over TLS, to `clients` connections in turn. Returns its URL and its certificate.
fn serve(clients: usize) -> (String, String) {
    let issued = rcgen::generate_simple_self_signed(["127.0.0.1".into()]).unwrap();
    let key = PrivatePkcs8KeyDer::from(issued.signing_key.serialize_der());
    crate::http::install_tls_provider();
    let provider = rustls::crypto::CryptoProvider::get_default().unwrap().clone();
    let config = ServerConfig::builder_with_provider(provider).with_safe_default_protocol_versions().unwrap();
    let config = config.with_no_client_auth();
    let config = Arc::new(config.with_single_cert(vec![issued.cert.der().clone()], key.into()).unwrap());
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("https://{}", listener.local_addr().unwrap());
    std::thread::spawn(move || {
        for socket in listener.incoming().take(clients) {
            let mut stream = StreamOwned::new(ServerConnection::new(config.clone()).unwrap(), socket.unwrap());
            let body = r#"{"data":[{"id":"a"}]}"#;
            if stream.read(&mut [0; 4096]).is_ok() {
                write!(stream, "HTTP/1.1 200 OK\r\nContent-Length: {}\r\n\r\n{body}", body.len()).unwrap();
            }
        }
    });
    (url, issued.cert.pem())
}

#[tokio::test]
async fn a_server_is_trusted_only_with_its_certificate() {
    let ((url, own), (_, another)) = (serve(2), serve(0));
    let folder = tempfile::tempdir().unwrap();
    let trusting = |name: &str, pem: String| {
        let file = folder.path().join(name);
        std::fs::write(&file, pem).unwrap();
        Endpoint::new(&url, "key", &Env::default().with("SSL_CERT_FILE", file.to_str().unwrap())).unwrap()
    };
    let failure = models(&trusting("another.pem", another)).await.unwrap_err();
    assert!(failure.error.hint.as_ref().unwrap().contains("SSL_CERT_FILE"), "{failure:?}");
    assert_eq!(models(&trusting("own.pem", own)).await.unwrap(), ["a"]);
}
