use std::collections::HashMap;
use std::sync::Arc;

use baton_auth::{Account, Accounts, Exchange, Identity, Logins, Step, Transport};
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::net::TcpListener;
use tokio::sync::mpsc;

pub const SECRET: &str = "0123456789abcdef0123456789abcdef0123456789abcdef";

#[derive(Clone, Default)]
pub struct Users {
    pub verifiers: HashMap<&'static str, String>,
    pub certificate_user: Option<String>,
    pub is_standby: bool,
}

impl Accounts for Users {
    fn account(&self, user: &str) -> Account {
        match user {
            "admin" => Account::Secret(SECRET.to_owned()),
            _ if self.is_standby => Account::Unavailable,
            _ => self.verifiers.get(user).cloned().map_or(Account::Unknown, Account::Verifier),
        }
    }

    fn certificate_user(&self) -> Option<String> {
        self.certificate_user.clone()
    }
}

/// Has the users `ann`, whose password is `pencil`, and `keyed`, who has none.
#[derive(Clone)]
pub struct Server {
    pub logins: Arc<Logins>,
    pub users: Users,
    pub transport: Transport,
}

impl Server {
    pub async fn new(settings: &str) -> Self {
        let logins = Arc::new(Logins::new(&toml::from_str(settings).unwrap()).unwrap());
        let ann = logins.hash("pencil".to_owned()).await.unwrap();
        let verifiers = [("ann", ann), ("keyed", String::new())].into();
        let transport = Transport {
            address: "192.0.2.1:40000".parse().unwrap(),
            is_encrypted: true,
            is_local: false,
            has_certificate: false,
            common_name: None,
        };
        Self { logins, users: Users { verifiers, ..Users::default() }, transport }
    }

    pub fn mechanisms(&self) -> Vec<&'static str> {
        self.logins.mechanisms(&self.transport)
    }

    pub fn begin(&self, mechanism: &str) -> Exchange {
        self.logins.begin(mechanism, self.transport.clone(), Arc::new(self.users.clone()))
    }

    pub async fn plain(&self, user: &str, password: &str) -> Step {
        self.begin("PLAIN").step(Some(format!("\0{user}\0{password}").into())).await
    }
}

#[track_caller]
pub fn proven(step: Step) -> Identity {
    let Step::Proven { identity, .. } = step else { panic!("{step:?}") };
    identity
}

#[track_caller]
pub fn assert_refused(step: Step, words: &str) {
    let Step::Refused { cause, is_temporary: false, .. } = step else { panic!("{step:?}") };
    assert!(cause.contains(words), "{cause}");
}

#[track_caller]
pub fn assert_put_off(step: Step, words: &str) {
    let Step::Refused { cause, is_temporary: true, .. } = step else { panic!("{step:?}") };
    assert!(cause.contains(words) && !cause.contains("hunter2"), "{cause}");
}

/// Gives these answers in turn, then falls silent. Returns its URL, and the requests that it gets.
pub async fn web_service(answers: Vec<(u16, String)>) -> (String, mpsc::UnboundedReceiver<String>) {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = format!("http://{}/check?key=hunter2", listener.local_addr().unwrap());
    let (heard, requests) = mpsc::unbounded_channel();
    tokio::spawn(async move {
        for (status, body) in answers {
            let mut socket = BufReader::new(listener.accept().await.unwrap().0);
            let mut request = String::new();
            while socket.read_line(&mut request).await.unwrap() > "\r\n".len() {}
            let length = request.lines().find_map(|line| line.strip_prefix("content-length: "));
            let length = length.map_or(0, |it| it.parse().unwrap());
            (&mut socket).take(length).read_to_string(&mut request).await.unwrap();
            let _ = heard.send(request);
            let answer =
                format!("HTTP/1.1 {status} X\r\ncontent-length: {}\r\n\r\n{body}", body.len());
            let _ = socket.write_all(answer.as_bytes()).await;
        }
        std::future::pending::<()>().await;
    });
    (url, requests)
}
