//! Checking a configuration file as a start would, without starting.

use std::fs::File;
use std::path::Path;

use baton_server::{Config, Overrides};
use baton_tls::Acceptor;

use super::finding::{Finding, Kind, baton};

/// The settings, if they can be read, and what would stop a start.
pub fn check(path: &Path) -> (Option<Config>, Option<Finding>) {
    let loaded = Config::load(Overrides { config: Some(path.into()), ..Overrides::default() });
    let faults = loaded.as_ref().map_or_else(|error| vec![error.to_string()], unusable_files);
    let name = path.to_string_lossy();
    let finding = (!faults.is_empty()).then(|| {
        let summary = format!("A queue manager would not start with {name}.");
        Finding::critical(Kind::BadConfiguration, &name, summary)
            .because_of(faults)
            .remedy(
                "Correct the file. One that is running has kept the settings that it began with.",
            )
            .to("check it again", baton("diagnose", &[], &[("config", &name)]))
    });
    (loaded.ok(), finding)
}

fn unusable_files(config: &Config) -> Vec<String> {
    let named = [("key_file", &config.key_file), ("init", &config.init)];
    let unreadable = named.into_iter().filter_map(|(setting, path)| {
        let path = path.as_ref()?;
        let error = File::open(path).err()?;
        Some(format!("{setting}: cannot read {}: {error}", path.display()))
    });
    let tls = config.security.tls.clone().and_then(|files| Acceptor::load(files).err());
    unreadable.chain(tls.map(|error| error.to_string())).collect()
}
