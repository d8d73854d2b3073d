//! What `baton cert` tells its user to run next.

use std::path::Path;

use baton_model::refusal::Printable;
use baton_model::shell;
use baton_tls::layout;

pub fn start_server(directory: &Path) -> String {
    let heading = "Start the queue manager, and for other hosts add --listen 0.0.0.0:5671";
    format!("{heading}:\n  baton serve --tls {}", for_shell(directory))
}

/// `directory` has the CA, and `out` the client's files.
pub fn admit_client(name: &str, host: &str, directory: &Path, out: &Path) -> String {
    let ca = for_shell(&layout::certificate(directory, layout::AUTHORITY));
    let certificate = for_shell(&layout::certificate(out, name));
    let host = if host.contains(':') { format!("[{host}]") } else { host.replace('*', "HOST") };
    format!(
        "Let {name} in, as the owner of the data directory:
  baton user create {name} subject=CN={name}
  baton grant connect --user {name}
  baton queue create ORDERS
  baton grant send,receive --queue ORDERS --user {name}

Connect as {name}:
  baton put ORDERS hello --url amqps://{host}:5671 --ca {ca} --cert {certificate}"
    )
}

pub fn install_server(name: &str, out: &Path) -> String {
    let [certificate, key] = [layout::certificate(out, name), layout::key(out, name)];
    format!(
        "Put {} and {} in the queue manager's --tls directory, as server.pem and server.key. \
         It needs no restart.",
        for_shell(&certificate),
        for_shell(&key)
    )
}

fn for_shell(path: &Path) -> String {
    shell::quote(&Printable(&path.to_string_lossy()).to_string())
}
