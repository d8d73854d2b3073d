//! Where a service's STDOUT and STDERR may go.

use std::path::{Path, PathBuf};
use std::process::Stdio;

use baton_model::{ReasonCode, Refusal};
use baton_platform::files::open_for_output;

/// `allowed` has files, and directories whose own files may be used. A bare name is in the first
/// directory.
pub fn open(allowed: &[PathBuf], name: &str) -> Result<Stdio, Refusal> {
    if name.is_empty() || name == "/dev/null" {
        return Ok(Stdio::null());
    }
    let mut directories = allowed.iter().filter(|path| path.is_dir()).peekable();
    let wanted = directories.peek().map_or_else(|| PathBuf::from(name), |first| first.join(name));
    let holds_it = |directory: &&PathBuf| wanted.parent() == Some(directory.as_path());
    let (path, may_be_link) = match (directories.find(holds_it), wanted.file_name()) {
        _ if allowed.iter().any(|path| path == Path::new(name)) => (name.into(), true),
        (Some(directory), Some(file)) => (directory.join(file), false),
        _ => {
            let cause = "this host does not allow a service's output there";
            return Err(Refusal::new(ReasonCode::NOT_AUTHORIZED, name, cause).with_remedy(
                "List it, or its directory, in `output` under [programs] in the host's baton.toml, and restart.",
            ));
        }
    };
    open_for_output(&path, may_be_link).map(Stdio::from).map_err(|why| {
        Refusal::new(ReasonCode::RESOURCE_PROBLEM, name, format!("it cannot be written: {why}"))
            .with_remedy("Name a file that the queue manager may write, and that is not a link.")
    })
}
