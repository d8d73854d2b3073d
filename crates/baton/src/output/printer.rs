//! Writes messages out, and knows when they are safe.

use std::fs::File;
use std::io::{self, BufWriter, IsTerminal, Write};
use std::os::fd::AsFd;
use std::path::{Path, PathBuf};

use baton_client::Message;

use super::message::{body, for_terminal, json_for_terminal, to_json};
use crate::failure::{Failure, Outcome};

#[derive(Clone, Copy, PartialEq)]
pub enum Layout {
    /// One body, with nothing added.
    Exact,
    /// Each body, then a newline.
    Lines,
    /// Each message as a JSON object, then a newline.
    JsonLines,
    /// One JSON array.
    JsonArray,
}

pub struct Printer {
    layout: Layout,
    path: Option<PathBuf>,
    /// Opened by the first message, so that finding none leaves a file as it was.
    sink: Option<Sink>,
    has_written: bool,
}

struct Sink {
    writer: BufWriter<File>,
    is_terminal: bool,
    is_on_disk: bool,
}

impl Printer {
    /// Prints to the file at `path`, or else to standard output.
    pub fn new(layout: Layout, path: Option<PathBuf>) -> Self {
        Self { layout, path, sink: None, has_written: false }
    }

    pub fn write(&mut self, message: &Message) -> Outcome {
        let (layout, is_first) = (self.layout, !self.has_written);
        self.has_written = true;
        self.with_sink(|sink| match layout {
            Layout::Exact | Layout::Lines => sink.write_body(message, layout == Layout::Lines),
            Layout::JsonLines => sink.write_json("", message, "\n"),
            Layout::JsonArray => sink.write_json(if is_first { "[\n" } else { ",\n" }, message, ""),
        })
    }

    /// Hands everything to the reader, or syncs it if it goes to a file.
    pub fn make_safe(&mut self) -> Outcome {
        self.with_sink(|sink| {
            sink.writer.flush()?;
            if sink.is_on_disk { sink.writer.get_ref().sync_data() } else { Ok(()) }
        })
    }

    pub fn finish(mut self) -> Outcome {
        let end = match (self.layout, self.has_written) {
            (Layout::JsonArray, true) => "\n]\n",
            (Layout::JsonArray, false) => "[]\n",
            _ => "",
        };
        self.with_sink(|sink| sink.writer.write_all(end.as_bytes()))?;
        self.make_safe()
    }

    pub fn has_written(&self) -> bool {
        self.has_written
    }

    fn with_sink(&mut self, action: impl FnOnce(&mut Sink) -> io::Result<()>) -> Outcome {
        let result = match &mut self.sink {
            Some(sink) => action(sink),
            None => Sink::open(self.path.as_deref()).and_then(|new| action(self.sink.insert(new))),
        };
        result.map_err(|error| {
            let name = self.path.as_deref().unwrap_or(Path::new("standard output")).display();
            Failure::cannot(format_args!("write to {name}"))(error)
        })
    }
}

impl Sink {
    fn open(path: Option<&Path>) -> io::Result<Self> {
        let file = match path {
            Some(path) => File::create(path)?,
            // Unlike `Stdout`, a file hides no error and can be synced.
            None => io::stdout().as_fd().try_clone_to_owned()?.into(),
        };
        let (is_terminal, is_on_disk) = (file.is_terminal(), file.metadata()?.is_file());
        // A new file survives a power cut only once its directory is synced. One that may be
        // written but not read cannot be.
        if let Some(path) = path.filter(|_| is_on_disk)
            && let Some(Ok(directory)) = path.canonicalize()?.parent().map(File::open)
        {
            directory.sync_all()?;
        }
        Ok(Self { writer: BufWriter::with_capacity(64 << 10, file), is_terminal, is_on_disk })
    }

    fn write_body(&mut self, message: &Message, ends_line: bool) -> io::Result<()> {
        let body = body(message);
        if self.is_terminal {
            let text = for_terminal(&body);
            return writeln!(self.writer, "{}", text.strip_suffix('\n').unwrap_or(&text));
        }
        self.writer.write_all(&body)?;
        self.writer.write_all(if ends_line { b"\n" } else { b"" })
    }

    fn write_json(&mut self, before: &str, message: &Message, after: &str) -> io::Result<()> {
        let json = to_json(message);
        let json = if self.is_terminal { json_for_terminal(&json) } else { json };
        write!(self.writer, "{before}{json}{after}")
    }
}
