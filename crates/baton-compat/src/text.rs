//! Files as people save them.

use encoding_rs::{Encoding, UTF_8};

use crate::Location;

/// The longest script or configuration file.
pub const MAX_FILE_BYTES: usize = 64 << 20;

/// A file's text, with `\n` for every line ending. A byte-order mark decides the encoding; without
/// one it is `label`'s, or UTF-8. The error begins with the file and line.
pub fn decode(file: &str, bytes: &[u8], label: Option<&str>) -> Result<String, String> {
    let refuse = |line, cause: &str| format!("{}: {cause}", Location { file: file.into(), line });
    if bytes.len() > MAX_FILE_BYTES {
        return Err(refuse(0, &format!("it is longer than {} MiB", MAX_FILE_BYTES >> 20)));
    }
    let encoding = label.map_or(Some(UTF_8), |label| Encoding::for_label(label.as_bytes()));
    let encoding = encoding.ok_or_else(|| {
        refuse(0, "--encoding is none that is known, such as gbk, windows-1252 or utf-16le")
    })?;
    let (text, encoding, is_malformed) = encoding.decode(bytes);
    // DOS editors end a file with Ctrl-Z.
    let text = text.trim_end_matches('\u{1a}').replace("\r\n", "\n").replace('\r', "\n");
    let line_with = |wanted| text.lines().position(|line| line.contains(wanted)).map(|at| at + 1);
    if let Some(line) = line_with('\0') {
        let cause =
            "it has a NUL; if it is UTF-16 without a byte-order mark, give --encoding utf-16le";
        return Err(refuse(line, cause));
    } else if is_malformed {
        let (line, name) = (line_with(char::REPLACEMENT_CHARACTER).unwrap_or(0), encoding.name());
        let remedy = "save it as UTF-8, or give --encoding, such as gbk or windows-1252";
        return Err(refuse(line, &format!("it is not {name}; {remedy}")));
    }
    Ok(text)
}

#[cfg(test)]
mod tests {
    use super::*;

    const CLEAN: &str = "a\n订单\n";

    #[test]
    fn every_marked_encoding_and_line_ending_reads_alike() {
        let windows = format!("\u{feff}{}", CLEAN.replace('\n', "\r\n"));
        let little: Vec<u8> = windows.encode_utf16().flat_map(u16::to_le_bytes).collect();
        let big: Vec<u8> = windows.encode_utf16().flat_map(u16::to_be_bytes).collect();
        for bytes in [windows.as_bytes(), &little, &big, "a\r订单\r\u{1a}".as_bytes()] {
            assert_eq!(decode("f", bytes, None).as_deref(), Ok(CLEAN));
        }
    }

    #[test]
    fn an_unmarked_encoding_must_be_named() {
        let gbk = b"a\n\xb6\xa9\xb5\xa5\n";
        assert!(decode("f", gbk, None).unwrap_err().starts_with("f:2: it is not UTF-8"));
        assert_eq!(decode("f", gbk, Some("GBK")).as_deref(), Ok(CLEAN));
        assert!(decode("f", b"a\0", None).unwrap_err().contains("utf-16le"));
        assert!(decode("f", b"a", Some("runes")).unwrap_err().contains("--encoding"));
    }
}
