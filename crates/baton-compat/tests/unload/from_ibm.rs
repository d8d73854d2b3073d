//! Files as IBM's tools write them.

use baton_amqp::{Body, Map, Timestamp, Value};
use baton_compat::messages::Format;
use baton_model::ReasonCode;
use proptest::prelude::*;

use crate::{decoded, read_all, read_one, seeded, write};

const DESCRIPTOR: &str = "A VER 2
A RPT 16448
A MST 2
A EXP 600
A FDB 7
A ENC 273
A CCS 819
A FMT MQSTR
A PRI 6
A PER 1
A MSI 414D5120514D39202020202020202020000102030405060F
A COI 6F726465722D370000000000000000000000000000000000
A BOC 0
A RTQ REPLIES
A RTM QM9
A USR billing
A ACC 0331303100000000000000000000000000000000000000000000000000000006
A AIX 6465736B20202020202020202020202020202020202020202020202020202020
A PAT 6
A PAN invoicer
A PTD 20240229
A PTT 23595912
A AOX 45553120
A GRP 010203000000000000000000000000000000000000000000
A MSQ 3
A OFF 0
A MSF 24
A ORL -1
X 636166E9
";

fn file(format: &str, ccsid: i32, encoding: i32, data: &[u8]) -> String {
    format!("A FMT {format}\nA CCS {ccsid}\nA ENC {encoding}\nX {}\n", hex::encode_upper(data))
}

/// What IBM's tools read of a file.
fn significant(file: &str) -> Vec<&str> {
    file.lines()
        .map(str::trim_end)
        .filter(|line| !line.is_empty() && !line.starts_with('*'))
        .collect()
}

fn data_of(file: &str) -> Vec<u8> {
    hex::decode(file.lines().filter_map(|line| line.strip_prefix("X ")).collect::<String>())
        .unwrap()
}

/// A little-endian header, and a body in CCSID 1208.
fn rfh2(folders: &[&str], format: &str, body: &[u8]) -> Vec<u8> {
    let mut rest = Vec::new();
    for folder in folders {
        let length = folder.len().next_multiple_of(4);
        rest.extend((length as i32).to_le_bytes());
        rest.extend(folder.bytes().chain([b' '; 3]).take(length));
    }
    let numbers =
        |numbers: &[i32]| numbers.iter().flat_map(|it| it.to_le_bytes()).collect::<Vec<_>>();
    let fixed = numbers(&[2, 36 + rest.len() as i32, 546, 1208]);
    [b"RFH ", &fixed[..], format!("{format:8}").as_bytes(), &numbers(&[0, 1208]), &rest, body]
        .concat()
}

#[test]
fn a_descriptor_takes_effect_and_is_written_again_as_it_was() {
    let message = decoded(DESCRIPTOR);
    let (header, standard) = (message.header.unwrap(), message.properties.unwrap());
    assert_eq!((header.durable, header.priority, header.ttl), (true, 6, Some(60_000)));
    assert_eq!(
        standard.message_id,
        Some("ID:414d5120514d39202020202020202020000102030405060f".into())
    );
    assert_eq!(standard.reply_to.as_deref(), Some("queue://QM9/REPLIES"));
    assert_eq!(standard.user_id.as_deref(), Some(&b"billing"[..]));
    assert_eq!(
        (standard.creation_time, standard.group_sequence),
        (Some(Timestamp(1_709_251_199_120)), Some(3))
    );
    assert_eq!(message.application_properties.get("JMSXAppID"), Some(&"invoicer".into()));
    assert_eq!(
        message.application_properties.get("JMS_IBM_Report_Pass_Correl_ID"),
        Some(&0x40.into())
    );
    assert_eq!(message.body, Body::Value("café".into()));

    let again = write(Format::Qload, &read_one(DESCRIPTOR).encoded);
    assert_eq!(significant(&again), significant(DESCRIPTOR));
}

#[test]
fn the_kinds_of_body_line_mix() {
    let file = b"* QLOAD\n\nA FMT MQSTR\nA CCS 819\nS \"a ~\"b~\" ~~\"\nX 0D0a    <..>\nT  caf\xe9 \nT\n\nN\nS\nn\nx";
    let bodies: Vec<_> = (read_all(file).unwrap().iter())
        .map(|it| (it.line, baton_amqp::Message::decode(&it.encoded).unwrap().body))
        .collect();
    let empty = || Body::Data(vec!["".into()]);
    assert_eq!(
        bodies,
        [(3, Body::Value("a \"b\" ~\r\n café \n\n".into())), (10, empty()), (12, empty())]
    );
}

#[test]
fn text_is_read_in_its_character_set_and_written_in_it_again() {
    for (ccsid, bytes, text) in [
        (1208, &b"\xe8\xae\xa2\xe5\x8d\x95"[..], "订单"),
        (819, b"\x80\xe9\xff", "\u{80}éÿ"),
        (1386, b"\xb6\xa9\xb5\xa5A", "订单A"),
        (37, b"\xc8\x89\x5a\xba\xbb\x4a", "Hi![]¢"),
        (500, b"\xc8\x89\x4f\x4a\x5a\xb0", "Hi![]¢"),
    ] {
        let file = file("MQSTR", ccsid, 546, bytes);
        assert_eq!(decoded(&file).body, Body::Value(text.into()));
        let loaded = read_one(&file);
        assert_eq!(
            (loaded.warning, &data_of(&write(Format::Qload, &loaded.encoded))[..]),
            (None, bytes)
        );
    }
}

#[test]
fn text_that_cannot_be_converted_stays_bytes() {
    for (ccsid, bytes) in [(930, &b"\xc8\x89"[..]), (1208, b"\xff"), (1386, b"\xb6")] {
        let file = file("MQSTR", ccsid, 546, bytes);
        assert_eq!(decoded(&file).body, Body::Data(vec![bytes.into()]));
        let loaded = read_one(&file);
        assert_eq!(loaded.warning.unwrap().code, ReasonCode::NOT_CONVERTED);
        let again = write(Format::Qload, &loaded.encoded);
        assert!(again.contains(&format!("A CCS {ccsid}\nA FMT MQSTR")) && data_of(&again) == bytes);
    }
}

#[test]
fn an_rfh2_header_becomes_fields_and_properties() {
    let folders = [
        "<mcd><Msd>jms_text</Msd><Type>order</Type></mcd>",
        "<jms><Dst>queue:///ORDERS</Dst><Rto>topic://news/eu</Rto><Tms>1700000000123</Tms>\
         <Cid>mine</Cid><Dlv>2</Dlv><Gid>g</Gid><Seq>2</Seq></jms>",
        "<usr><s> a&lt;&amp;&#x8BA2;\r\n</s><n dt='i4' >-3</n><l dt=\"i8\">9</l><y dt='boolean'>1</y>\
         <d dt='r8'>1.5E3</d><b dt='bin.hex'>00ff</b><z xsi:nil='true'></z><e/><e>2</e></usr>",
        "<app content='properties'><g><x dt='i1'>1</x></g></app>",
    ];
    let message = decoded(file("MQHRF2", 819, 546, &rfh2(&folders, "MQSTR", "é".as_bytes())));
    let expected =
        (Map::new().with("s", " a<&订\r\n").with("n", -3).with("l", 9_i64).with("y", true))
            .with("d", 1500.0)
            .with("b", Value::Binary(vec![0, 255].into()))
            .with("z", Value::Null)
            .with("e", "")
            .with("e_2", "2")
            .with("app.g.x", 1_i8);
    assert_eq!(message.application_properties.0[..10], expected.0);
    assert_eq!(message.body, Body::Value("é".into()));
    assert_eq!(message.message_annotations.get("x-opt-jms-msg-type"), Some(&Value::Byte(5)));
    let standard = message.properties.unwrap();
    let texts = [standard.subject, standard.to, standard.reply_to, standard.group_id];
    assert_eq!(texts.map(Option::unwrap), ["order", "ORDERS", "topic://news/eu", "g"]);
    assert_eq!(standard.correlation_id, Some("mine".into()));
    assert_eq!(standard.creation_time, Some(Timestamp(1_700_000_000_123)));
}

#[test]
fn each_jms_type_has_its_body_in_both_directions() {
    let map = Body::Value(Value::Map(vec![("a b".into(), 1.into()), ("c".into(), "d".into())]));
    for (domain, format, data, body) in [
        ("jms_none", "", "", Body::None),
        ("jms_bytes", "MQSTR", "ab", Body::Data(vec!["ab".into()])),
        ("jms_object", "", "ab", Body::Data(vec!["ab".into()])),
        (
            "jms_map",
            "MQSTR",
            "<map><elt name=\"a b\" dt='i4'>1</elt><elt name=\"c\">d</elt></map>",
            map,
        ),
        (
            "jms_stream",
            "MQSTR",
            "<stream><elt dt='char'>x</elt><elt xsi:nil='true'></elt></stream>",
            Body::Sequence(vec![vec!['x'.into(), Value::Null]]),
        ),
    ] {
        let mcd = format!("<mcd><Msd>{domain}</Msd></mcd>");
        let data = rfh2(&[&mcd, "<jms><Dlv>2</Dlv></jms>"], format, data.as_bytes());
        let file = file("MQHRF2", 1208, 546, &data);
        assert_eq!(decoded(&file).body, body);
        assert_eq!(data_of(&write(Format::Qload, &read_one(&file).encoded)), data, "{domain}");
    }
}

#[test]
fn a_mainframes_dead_letter_has_its_reason_and_destination() {
    let name = |start: &[u8], length| [start, &vec![0x40; length - start.len()]].concat();
    let numbers =
        |numbers: &[i32]| numbers.iter().flat_map(|it| it.to_be_bytes()).collect::<Vec<_>>();
    let header = [
        name(b"\xc4\xd3\xc8", 4),
        numbers(&[1, 2053]),
        name(b"\xd8\xf1", 48),
        name(b"\xd4\xf2", 48),
        numbers(&[785, -2]),
        name(b"\xd4\xd8\xe2\xe3\xd9", 8),
        numbers(&[2]),
        name(b"\xc1", 44),
    ];
    let file = file("MQDEAD", 500, 785, &[header.concat(), b"\xc8\x89".to_vec()].concat());
    let message = decoded(&file);
    let property = |name| message.application_properties.get(name).and_then(Value::as_str);
    assert_eq!(property("BATON_DLQ_REASON"), Some("2053 MQRC_Q_FULL"));
    assert_eq!(property("BATON_DLQ_SOURCE"), Some("queue://M2/Q1"));
    assert_eq!(message.body, Body::Value("Hi".into()));

    let again = write(Format::Qload, &read_one(&file).encoded);
    let data = data_of(&again);
    assert!(again.contains("A FMT MQDEAD") && !again.contains("Baton amqp"));
    assert_eq!(
        (&data[..14], &data[172..]),
        (&b"DLH \0\0\0\x01\0\0\x08\x05Q1"[..], &b"\xc8\x89"[..])
    );
}

proptest! {
    #![proptest_config(seeded(1000))]

    #[test]
    fn a_damaged_header_is_read_or_else_kept_whole(at in 0..100_usize, byte in any::<u8>()) {
        let mut data = rfh2(&["<mcd><Msd>jms_bytes</Msd></mcd>", "<usr><n dt='i4'>3</n></usr>"], "", b"x");
        data[at] = byte;
        let file = file("MQHRF2", 1208, 546, &data);
        let Body::Data(body) = decoded(&file).body else { panic!("it is not bytes") };
        match read_one(&file).warning {
            Some(_) => assert_eq!(body, [data]),
            None => assert!(data.ends_with(&body[0]) && !body[0].is_empty()),
        }
    }
}
