//! `baton cert`: a certificate authority in a directory.

mod advice;
mod files;
mod register;

use std::fs::File;
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use baton_model::refusal::Printable;
use baton_tls::{Authority, Certificate, DEFAULT_PASSWORD, Issued, layout};
use clap::{Args, Subcommand, value_parser};
use serde_json::json;

use crate::context::Context;
use crate::failure::{Failure, Outcome};
use files::NewFiles;

const AUTHORITY_DAYS: u32 = 3650;
const LOOPBACK: [&str; 3] = ["localhost", "127.0.0.1", "::1"];
/// A certificate starts this much in the past, for peers whose clocks are behind.
const CLOCK_SLACK: Duration = Duration::from_secs(60 * 60);

#[derive(Subcommand)]
pub enum Cert {
    /// Make a CA, and certificates for a queue manager and its clients
    #[command(after_help = "Example:\n  baton cert init --host mq.example.com --client billing")]
    Init(Init),
    /// Make one more certificate: a client's, or with --host a queue manager's
    #[command(after_help = "Examples:
  baton cert issue shipping
  baton cert issue server --host mq.example.com --out renewed")]
    Issue(Issue),
    /// Add a certificate to the CA's revocation list
    Revoke(Revoke),
}

#[derive(Args)]
pub struct Init {
    /// A name or address by which clients reach the queue manager, beside loopback; may be
    /// repeated [default: this host's name]
    #[arg(long = "host", value_name = "HOST", value_delimiter = ',')]
    hosts: Vec<String>,
    /// A client to make a certificate for; may be repeated
    #[arg(long = "client", value_name = "NAME", value_delimiter = ',', default_value = "app")]
    #[arg(value_parser = parse_name)]
    clients: Vec<String>,
    #[command(flatten)]
    validity: Validity,
    #[command(flatten)]
    home: Home,
}

#[derive(Args)]
pub struct Issue {
    /// The common name, and the name of the files
    #[arg(value_parser = parse_name)]
    name: String,
    /// A name or address by which clients reach the queue manager, beside loopback; may be repeated
    #[arg(long = "host", value_name = "HOST", value_delimiter = ',')]
    #[arg(required_if_eq("name", layout::SERVER))]
    hosts: Vec<String>,
    /// Where to put the files [default: with the CA]
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
    #[command(flatten)]
    validity: Validity,
    #[command(flatten)]
    home: Home,
}

#[derive(Args)]
pub struct Revoke {
    /// The name of a certificate in the CA's directory, or its file
    #[arg(value_name = "NAME|FILE")]
    certificate: String,
    #[command(flatten)]
    home: Home,
}

#[derive(Args)]
struct Home {
    /// The CA's directory
    #[arg(long, value_name = "DIR", default_value = "tls")]
    dir: PathBuf,
}

#[derive(Args)]
struct Validity {
    /// How long certificates last; never beyond the CA's ten years
    #[arg(long, value_name = "N", default_value_t = 730)]
    #[arg(value_parser = value_parser!(u32).range(1..=i64::from(AUTHORITY_DAYS)))]
    days: u32,
}

impl Cert {
    pub fn run(self, context: &Context) -> Outcome {
        match self {
            Self::Init(init) => init.run(context),
            Self::Issue(issue) => issue.run(context),
            Self::Revoke(revoke) => revoke.run(context),
        }
    }
}

impl Init {
    fn run(self, context: &Context) -> Outcome {
        let Self { hosts, clients, validity: Validity { days }, home: Home { dir } } = self;
        let clients = without_repeats(clients);
        if clients.iter().any(|name| name == layout::SERVER) {
            return Err(Failure::usage("`server` is the queue manager's name, not a client's"));
        }
        register::check_distinct(&dir, &clients)?;
        let shown_host = hosts.first().map_or(LOOPBACK[0], String::as_str).to_owned();
        let hosts = with_loopback(if hosts.is_empty() { own_host_name() } else { hosts });

        let authority = Authority::new(from_now(AUTHORITY_DAYS))?;
        let server = authority.issue(layout::SERVER, &hosts, from_now(days))?;
        let mut files = NewFiles::default();
        add_pem(&mut files, &dir, layout::AUTHORITY, &authority.own);
        files.add_public(layout::revocation_list(&dir), authority.first_revocation_list()?);
        files.add_public(layout::pkcs12(&dir, layout::TRUST_STORE), authority.trust_store()?);
        add_pem(&mut files, &dir, layout::SERVER, &server);
        register::add(&mut files, &dir, layout::SERVER, &server);
        for name in &clients {
            let client = authority.issue(name, &[], from_now(days))?;
            add_client(&mut files, &dir, name, &client, context)?;
            register::add(&mut files, &dir, name, &client);
        }
        let files =
            files.write("Add a certificate with `baton cert issue`, or give another --dir.")?;

        let expiry = server.certificate.expiry().to_string();
        let report = json!({ "files": as_text(&files), "hosts": hosts, "expires": expiry });
        context.print(&report, || {
            format!(
                "Made a CA in {}, and certificates that last until {expiry}:\n  server, for {}\n  \
                 {}\n\n{}\n\n{}",
                Printable(&dir.to_string_lossy()),
                hosts.join(", "),
                clients.join("\n  "),
                advice::start_server(&dir),
                advice::admit_client(&clients[0], &shown_host, &dir, &dir),
            )
        })
    }
}

impl Issue {
    fn run(self, context: &Context) -> Outcome {
        let Self { name, hosts, out, validity: Validity { days }, home: Home { dir } } = self;
        let out = out.as_ref().unwrap_or(&dir);
        let hosts = if hosts.is_empty() { hosts } else { with_loopback(hosts) };
        let issued = open_authority(&dir)?.issue(&name, &hosts, from_now(days))?;
        register::check_distinct(&dir, std::slice::from_ref(&name))?;
        let mut files = NewFiles::default();
        let advice = if hosts.is_empty() {
            add_client(&mut files, out, &name, &issued, context)?;
            advice::admit_client(&name, LOOPBACK[0], &dir, out)
        } else {
            add_pem(&mut files, out, &name, &issued);
            advice::install_server(&name, out)
        };
        register::add(&mut files, &dir, &name, &issued);
        let mut files =
            as_text(&files.write("To renew it, put the new files elsewhere with --out.")?);
        // The CA's own copy is nothing to hand out.
        files.pop();

        let (subject, expiry) =
            (&issued.certificate.subject, issued.certificate.expiry().to_string());
        let report =
            json!({ "files": files, "subject": subject, "hosts": hosts, "expires": expiry });
        context.print(&report, || {
            let files = files.join(", ");
            format!("Made {} for {subject}, until {expiry}.\n\n{advice}", Printable(&files))
        })
    }
}

impl Revoke {
    fn run(self, context: &Context) -> Outcome {
        let Self { certificate, home: Home { dir } } = self;
        let authority = open_authority(&dir)?;
        let named = layout::certificate(&dir, &certificate);
        let is_file =
            !named.exists() && Path::new(&certificate).exists() || certificate.contains('/');
        let mut paths = if is_file { Vec::new() } else { register::of_name(&dir, &certificate)? };
        if paths.is_empty() {
            paths.push(if is_file { certificate.into() } else { named });
        }
        let certificates: Result<Vec<_>, _> =
            paths.iter().map(|it| Certificate::read(it)).collect();
        let certificates = certificates?;

        // Of two revocations at once, neither may be lost.
        let lock = File::open(layout::key(&dir, layout::AUTHORITY));
        let _lock = (lock.and_then(|file| file.lock().map(|()| file)))
            .map_err(Failure::cannot("lock the CA"))?;
        let path = layout::revocation_list(&dir);
        let mut changed = false;
        for certificate in &certificates {
            if let Some(list) = authority.revoke(&path, certificate)? {
                files::replace_public(&path, &list)?;
                changed = true;
            }
        }

        let (subject, path) = (&certificates[0].subject, path.to_string_lossy());
        let report = json!({ "subject": subject, "file": path, "changed": changed });
        context.print(&report, || match changed {
            true => format!(
                "Revoked {subject} in {}. A queue manager that reads that file drops its \
                 connections; copy it to any other.",
                Printable(&path)
            ),
            false => format!("{subject} was already revoked."),
        })
    }
}

fn open_authority(directory: &Path) -> Outcome<Authority> {
    let remedy = "Name the CA's directory with --dir, or make one with `baton cert init`.";
    Authority::in_directory(directory).map_err(|error| Failure::new(error).noting(remedy))
}

fn add_pem(files: &mut NewFiles, directory: &Path, name: &str, issued: &Issued) {
    files.add_public(layout::certificate(directory, name), issued.certificate_pem());
    files.add_private(layout::key(directory, name), issued.key_pem());
}

fn add_client(
    files: &mut NewFiles,
    directory: &Path,
    name: &str,
    issued: &Issued,
    context: &Context,
) -> Outcome {
    let password = match &context.target.tls_password_file {
        Some(path) => baton_tls::read_password(path)?,
        None => DEFAULT_PASSWORD.to_owned(),
    };
    add_pem(files, directory, name, issued);
    files.add_private(layout::pkcs12(directory, name), issued.pkcs12(&password)?);
    Ok(())
}

fn from_now(days: u32) -> Range<SystemTime> {
    let now = SystemTime::now();
    now - CLOCK_SLACK..now + Duration::from_secs(24 * 60 * 60) * days
}

/// None if it is not fit for a certificate.
fn own_host_name() -> Vec<String> {
    let name = baton_platform::host::name();
    Some(name).into_iter().filter(|name| baton_tls::is_host(name)).collect()
}

fn with_loopback(hosts: Vec<String>) -> Vec<String> {
    without_repeats(hosts.into_iter().chain(LOOPBACK.map(str::to_owned)).collect())
}

fn without_repeats(mut names: Vec<String>) -> Vec<String> {
    let mut seen = std::collections::HashSet::new();
    names.retain(|name| seen.insert(name.clone()));
    names
}

fn as_text(paths: &[PathBuf]) -> Vec<String> {
    paths.iter().map(|path| path.to_string_lossy().into_owned()).collect()
}

/// It names a file, a subject and a user, so it keeps to what all of them take unescaped.
fn parse_name(text: &str) -> Result<String, &'static str> {
    let is_plain = text.starts_with(|c: char| c.is_ascii_alphanumeric())
        && text.chars().all(|c| c.is_ascii_alphanumeric() || "._-@".contains(c));
    if !is_plain || text.len() > 64 {
        Err("use up to 64 letters, digits and . _ - @, starting with a letter or a digit")
    } else if [layout::AUTHORITY, layout::TRUST_STORE, "crl"].contains(&text) {
        Err("that is the name of one of the CA's own files")
    } else {
        Ok(text.to_owned())
    }
}
