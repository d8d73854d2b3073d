//! Reading a script or a configuration file.

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

use baton_compat::text::{MAX_FILE_BYTES, decode};
use clap::Args;

use crate::failure::{Failure, Outcome};

#[derive(Args, Clone, Default)]
pub struct Encoding {
    /// The encoding of a file that is not UTF-8 and has no byte-order mark, such as gbk
    #[arg(long, value_name = "NAME")]
    pub encoding: Option<String>,
}

pub struct Source {
    /// As messages call it.
    pub name: String,
    pub text: String,
}

impl Encoding {
    /// Without a path, or with `-`, it reads standard input.
    pub fn read(&self, path: Option<&Path>) -> Outcome<Source> {
        let path = path.filter(|path| *path != Path::new("-"));
        let name = path.map_or("standard input".to_owned(), |path| path.display().to_string());
        let (mut bytes, limit) = (Vec::new(), MAX_FILE_BYTES as u64 + 1);
        let read = match path {
            Some(path) => {
                File::open(path).and_then(|file| file.take(limit).read_to_end(&mut bytes))
            }
            None => io::stdin().take(limit).read_to_end(&mut bytes),
        };
        read.map_err(Failure::cannot(format!("read {name}")))?;
        let text = decode(&name, &bytes, self.encoding.as_deref()).map_err(Failure::new)?;
        Ok(Source { name, text })
    }
}
