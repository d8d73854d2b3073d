//! Reads bytes as a value and as a message, and checks that the different readers agree.

#![no_main]

use baton_amqp::*;
use bytes::Bytes;

libfuzzer_sys::fuzz_target!(|data: &[u8]| {
    check_value(data);
    check_message(data);
    let _ = Control::decode(data);
});

fn check_value(data: &[u8]) {
    let skipped = skip_value(data);
    let reader = &mut Reader::new(data);
    let Ok(value) = Value::read(reader) else { return };
    assert_eq!(skipped, Ok(data.len() - reader.rest().len()));
    let encoded = value.encode_to_vec();
    // An empty list in an array is written in full, and so counts as one more level.
    assert!([Ok(encoded.len()), Err(DecodeError::TooDeep)].contains(&skip_value(&encoded)));
    // The shorter encoding may allow fewer elements of zero width. Bytes are compared, not values,
    // because NaN differs from itself.
    if let Ok(again) = Value::decode(&encoded) {
        assert_eq!(again.encode_to_vec(), encoded);
    }
}

fn check_message(data: &[u8]) {
    let scanned = scan(data, true);
    if let Ok(message) = Message::decode(&Bytes::copy_from_slice(data)) {
        let mut encoded = Vec::new();
        message.encode(&mut encoded);
        assert_eq!(scan(&encoded, true).unwrap().header, scanned.as_ref().unwrap().header);
    }
    let set = [("a", Value::Long(7))];
    let Ok(whole) = scanned else {
        let _ = (scan(data, false), splice(data, &set, true));
        return;
    };
    if let Ok(partial) = scan(&data[..data.len() / 2], false) {
        assert_eq!((partial.body_offset, partial.to), (whole.body_offset, whole.to));
    }

    let stored = &data[whole.stored_offset..];
    let Spliced { head, rest_offset } = splice(stored, &set, true).unwrap();
    assert_eq!(whole.stored_offset + rest_offset, whole.body_offset);
    let changed = [&head, &stored[rest_offset..]].concat();
    let changed = scan(&changed, true).unwrap();
    assert_eq!(changed.application_property("a"), Ok(Some(Value::Long(7))));
    assert_eq!((changed.absolute_expiry_time, changed.reply_to), (None, whole.reply_to));
}
