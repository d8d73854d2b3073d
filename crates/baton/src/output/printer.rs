//! Writes messages out, and knows when they are safe.

use std::fs::File;
use std::io::{self, BufWriter, IsTerminal, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};

use baton_client::{BodyKind, Download, Message};
use baton_platform::files::{of_stream, open_directory};

use super::message::{body, for_terminal, json_around, json_for_terminal, to_json};
use super::pieces::Form;
use crate::failure::{Failure, Outcome};
use crate::progress::Progress;
use crate::spool::Spool;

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
        let (json_frame, ends_line) = (self.json_frame(), self.layout == Layout::Lines);
        self.has_written = true;
        self.with_sink(|sink| match json_frame {
            None => sink.write_body(message, ends_line),
            Some((before, after)) => sink.write_json(before, &to_json(message), after),
        })
    }

    /// Writes a long body as it arrives. If that breaks off, the part is cut from a named file.
    pub async fn write_download(&mut self, download: &mut Download) -> Outcome {
        if download.kind() == BodyKind::Other {
            download.gather().await?;
        }
        if let Some(message) = download.whole() {
            return self.write(message);
        } else if self.json_frame().is_some() {
            // Only its end can show how it is to be encoded.
            let spool = Spool::of_download(download).await??;
            return self.write_spooled(download.head(), &spool);
        }
        let is_named = self.path.is_some();
        let start = self.with_sink(|sink| match is_named && sink.is_on_disk {
            true => sink.writer.stream_position().map(Some),
            false => Ok(None),
        })?;
        self.has_written = true;
        let Err(failure) = self.copy(download).await else { return Ok(()) };
        match start.map(|start| self.with_sink(|sink| sink.cut(start))) {
            Some(Ok(())) => Err(failure),
            _ => Err(failure.noting("The output ends with only a part of a message.")),
        }
    }

    async fn copy(&mut self, download: &mut Download) -> Outcome {
        let is_terminal = self.with_sink(|sink| sink.writer.flush().map(|()| sink.is_terminal))?;
        if !is_terminal {
            download.on_progress(Progress::new("Getting").observer(download.expected_length()));
        }
        let mut form = Form::plain(is_terminal, self.layout == Layout::Lines);
        while let Some(chunk) = download.chunk().await? {
            // Past the buffer, which would otherwise hold some of a part that is to be cut.
            self.with_sink(|sink| sink.writer.get_mut().write_all(&form.render(&chunk)))?;
        }
        self.with_sink(|sink| sink.writer.write_all(form.end().as_bytes()))
    }

    /// Writes a message whose body is apart from its `head`.
    pub fn write_spooled(&mut self, head: &Message, body: &Spool) -> Outcome {
        let (json_frame, ends_line) = (self.json_frame(), self.layout == Layout::Lines);
        self.has_written = true;
        self.with_sink(|sink| {
            let Some((before, after)) = json_frame else {
                return sink.write_pieces(body, Form::plain(sink.is_terminal, ends_line));
            };
            let (opening, closing) = json_around(head, body.is_text);
            sink.write_json(before, opening, "")?;
            sink.write_pieces(body, Form::json(sink.is_terminal, body.is_text))?;
            sink.write_json("", &closing, after)
        })
    }

    /// What comes before and after the next message, if it is written as JSON.
    fn json_frame(&self) -> Option<(&'static str, &'static str)> {
        match self.layout {
            Layout::Exact | Layout::Lines => None,
            Layout::JsonLines => Some(("", "\n")),
            Layout::JsonArray => Some((if self.has_written { ",\n" } else { "[\n" }, "")),
        }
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

    fn with_sink<T>(&mut self, action: impl FnOnce(&mut Sink) -> io::Result<T>) -> Outcome<T> {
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
            None => of_stream(io::stdout())?,
        };
        let (is_terminal, is_on_disk) = (file.is_terminal(), file.metadata()?.is_file());
        // A new file survives a power cut only once its directory is synced. One that may be
        // written but not read cannot be.
        if let Some(path) = path.filter(|_| is_on_disk)
            && let Some(Ok(directory)) = path.canonicalize()?.parent().map(open_directory)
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

    fn write_json(&mut self, before: &str, json: &str, after: &str) -> io::Result<()> {
        match self.is_terminal {
            true => write!(self.writer, "{before}{}{after}", json_for_terminal(json)),
            false => write!(self.writer, "{before}{json}{after}"),
        }
    }

    fn write_pieces(&mut self, body: &Spool, mut form: Form) -> io::Result<()> {
        body.pieces().try_for_each(|piece| self.writer.write_all(&form.render(&piece?)))?;
        self.writer.write_all(form.end().as_bytes())
    }

    fn cut(&mut self, length: u64) -> io::Result<()> {
        self.writer.seek(SeekFrom::Start(length))?;
        self.writer.get_ref().set_len(length)
    }
}
