use std::fs;

use baton_discovery::{Address, Channel, ClientIni, Found, Surroundings, Table};
use baton_model::{ReasonCode, Refusal};
use serde_json::{Value, json};
use tempfile::TempDir;

struct Host(TempDir);

impl Host {
    fn with(files: &[(&str, &[u8])]) -> Self {
        let directory = tempfile::tempdir().unwrap();
        for (name, contents) in files {
            let path = directory.path().join(name);
            fs::create_dir_all(path.parent().unwrap()).unwrap();
            fs::write(path, contents).unwrap();
        }
        Self(directory)
    }

    fn find(&self, variables: &[(&str, &str)]) -> Result<Option<Found>, Refusal> {
        let (directory, home) = (self.0.path(), self.0.path().join("home"));
        let own = [("MQ_DATA_PATH", "data"), ("HOME", home.to_str().unwrap())];
        let variables = |name: &str| {
            variables.iter().chain(&own).find(|it| it.0 == name).map(|it| it.1.to_owned())
        };
        Surroundings { variables: &variables, directory, seed: 1 }.find(None)
    }

    fn channel(&self, variables: &[(&str, &str)]) -> String {
        self.find(variables).unwrap().map_or("none".to_owned(), |found| found.channel.name)
    }

    fn remove(&self, name: &str) {
        fs::remove_file(self.0.path().join(name)).unwrap();
    }
}

fn entry(channel: &str, manager: &str, host: &str) -> Value {
    let connection = json!({ "queueManager": manager, "connection": [{ "host": host }] });
    json!({ "name": channel, "type": "clientConnection", "clientConnection": connection })
}

fn with(mut entry: Value, part: &str, value: Value) -> Value {
    entry[part] = value;
    entry
}

fn table(entries: &[Value]) -> Table {
    Table::parse("t.json", &json!({ "channel": entries }).to_string()).unwrap()
}

fn table_of(channel: &str) -> Vec<u8> {
    json!({ "channel": [entry(channel, "QM", "h")] }).to_string().into_bytes()
}

fn ini_of(channel: &str) -> Vec<u8> {
    format!("CHANNELS:\n  ServerConnectionParms={channel}/TCP/h\n").into_bytes()
}

#[test]
fn mqserver_is_read_as_people_write_it() {
    for (text, expected) in [
        ("A.SVRCONN/TCP/mq.example(1415)", "A.SVRCONN/TCP/mq.example(1415)"),
        (" 'A/B/tcp/one , two ( 7 ) ' ", "A/B/TCP/one(1414),two(7)"),
        ("A/TCP/'::1(9),[::2]'", "A/TCP/::1(9),::2(1414)"),
    ] {
        assert_eq!(Channel::parse(text).unwrap().to_string(), expected);
    }
    let many = format!("A/TCP/h{}", ",h".repeat(64));
    for (text, cause) in [
        ("host(1414)", "CHANNEL/TCP"),
        ("A/LU62/host", "but TCP"),
        ("/TCP/host", "name"),
        ("A/TCP/host:1414", "HOST(1414)"),
        ("A/TCP/host(0)", "port"),
        ("A/TCP/host(1414", "not a host"),
        ("A/TCP/admin@host", "not a host"),
        (&many, "65 addresses"),
    ] {
        let error = Channel::parse(text).unwrap_err();
        assert!(error.contains(cause), "{text}: {error}");
    }
}

#[test]
fn the_sources_come_in_ibms_order() {
    let names_table = b"CHANNELS:\nChannelDefinitionDirectory=lib\nChannelDefinitionFile=ini.json";
    let host = Host::with(&[
        ("named.ini", &ini_of("NAMED")),
        ("mqclient.ini", &ini_of("HERE")),
        ("data/mqclient.ini", &ini_of("DATA")),
        ("home/mqclient.ini", names_table),
        ("a b.json", &table_of("URL")),
        ("lib/variable.json", &table_of("VARIABLE")),
        ("lib/ini.json", &table_of("INI")),
        ("data/AMQCLCHL.TAB", &table_of("DEFAULT")),
    ]);
    let url = format!("file://{}/a%20b.json", host.0.path().display());
    let variables = [
        ("MQSERVER", "SERVER/TCP/h"),
        ("MQCLNTCF", "named.ini"),
        ("MQCCDTURL", &url),
        ("MQCHLTAB", "variable.json"),
    ];
    assert_eq!(host.channel(&variables), "SERVER");
    assert_eq!(host.channel(&variables[1..]), "NAMED");
    assert_eq!(host.channel(&[("MQSERVER", " "), variables[2]]), "HERE");
    host.remove("mqclient.ini");
    assert_eq!(host.channel(&variables[2..]), "DATA");
    host.remove("data/mqclient.ini");
    assert_eq!(host.channel(&variables[2..]), "URL");
    assert_eq!(host.channel(&variables[3..]), "VARIABLE");
    assert_eq!(host.channel(&[]), "INI");
    host.remove("home/mqclient.ini");
    assert_eq!(host.channel(&[]), "DEFAULT");
    host.remove("data/AMQCLCHL.TAB");
    assert_eq!(host.channel(&[]), "none");
}

#[test]
fn a_faulty_source_is_named_and_not_passed_over() {
    let host = Host::with(&[
        ("data/AMQCLCHL.TAB", b"AMQR\0\0"),
        ("twice.ini", b"CHANNELS:\nChannelDefinitionFile=a\nCHANNELS:\nChannelDefinitionFile=b"),
        ("astray.ini", b"TCP:\nServerConnectionParms=A/TCP/h"),
        ("bad.ini", b"CHANNELS:\n\nServerConnectionParms=A/TCP/h:1"),
        ("unmarked.ini", b"C\0H\0"),
        ("twice.json", br#"{"channel":[{"name":"A","name":"B"}]}"#),
        ("long.json", &vec![b' '; (4 << 20) + 1]),
    ]);
    assert_eq!(host.channel(&[]), "none");
    for (variable, value, expected) in [
        ("MQSERVER", "nonsense", "MQSERVER: expected"),
        ("MQCLNTCF", "absent.ini", "absent.ini: it cannot be read"),
        ("MQCLNTCF", "twice.ini", "twice.ini:4: ChannelDefinitionFile has another value on line 2"),
        ("MQCLNTCF", "astray.ini", "astray.ini:2: ServerConnectionParms belongs under"),
        ("MQCLNTCF", "bad.ini", "bad.ini:3: `h:1` is not a host"),
        ("MQCLNTCF", "unmarked.ini", "UTF-16"),
        ("MQCHLLIB", "data", "binary CCDT"),
        ("MQCCDTURL", "ftp://me:secret@host/t.json", "only a file"),
        ("MQCCDTURL", "twice.json", "duplicate field `name` at line 1"),
        ("MQCCDTURL", "long.json", "longer than 4 MiB"),
    ] {
        let error = host.find(&[(variable, value)]).unwrap_err().to_string();
        assert!(error.contains(expected) && !error.contains("secret"), "{error}");
    }
}

#[test]
fn an_ini_file_reads_alike_however_it_was_saved() {
    let text = "\u{feff}# 订单\r\nSSL:\r\n\tX=1\r\n[channels] \r\n\tserverconnectionparms = A/TCP/h(7) ; test";
    let wide = Vec::from_iter(text.encode_utf16().flat_map(u16::to_le_bytes));
    for bytes in [text.as_bytes(), &wide, b"# \xa9\rCHANNELS:\rServerConnectionParms=A/TCP/h(7)"] {
        let found = Host::with(&[("mqclient.ini", bytes)]).find(&[]).unwrap().unwrap();
        assert_eq!(found.channel.to_string(), "A/TCP/h(7)");
    }
}

#[test]
fn a_name_picks_a_tables_entries() {
    let cipher = json!({ "cipherSpecification": "ANY_TLS12" });
    let secure = with(entry("S", "SAFE", "s"), "transmissionSecurity", cipher);
    let sender = json!({ "name": "TO.B", "type": "sender" });
    let group = [entry("G", "GROUP", "a"), entry("G", "GROUP", "b"), entry("G", "GROUP", "a")];
    let all = table(&[&group[..], &[secure.clone(), sender]].concat());
    let chosen = all.choose(Some("*GROUP"), 0).unwrap();
    assert_eq!((&*chosen.to_string(), chosen.is_tls), ("G/TCP/a(1414),b(1414)", false));
    assert!(all.choose(Some("SAFE"), 0).unwrap().is_tls);
    for name in [None, Some("OTHER")] {
        let refusal = all.choose(name, 0).unwrap_err();
        assert_eq!(refusal.code, ReasonCode::Q_MGR_NAME_ERROR);
        assert!(refusal.cause.ends_with("it has GROUP, SAFE"), "{refusal}");
    }
    assert_eq!(table(&[secure.clone(), entry("B", "", "b")]).choose(None, 0).unwrap().name, "B");
    let peer = json!({ "certificatePeerName": "CN=QM" });
    let pinned = table(&[with(entry("S", "", "s"), "transmissionSecurity", peer)]);
    assert!(pinned.choose(None, 0).unwrap_err().cause.contains("cannot be enforced"));
    for (other, cause) in [("S", "cipherSpecification"), ("T", "both channel S and T")] {
        let mixed = table(&[secure.clone(), entry(other, "SAFE", "t")]);
        assert!(mixed.choose(Some("SAFE"), 0).unwrap_err().cause.contains(cause));
    }
}

#[test]
fn a_tables_keys_have_any_case() {
    let security = json!({ "CipherSpecification": "ANY_TLS12" });
    let secure = with(entry("HOST", "", "h"), "TransmissionSecurity", security);
    let text = json!({ "channel": [secure] }).to_string();
    for text in [text.to_uppercase(), text] {
        let chosen = Table::parse("t.json", &text).unwrap().choose(None, 0).unwrap();
        assert_eq!((&*chosen.name, chosen.is_tls), ("HOST", true));
    }
}

#[test]
fn weights_share_the_load_after_those_without() {
    let weighted = |host, weight| {
        with(entry("C", "G", host), "connectionManagement", json!({ "clientWeight": weight }))
    };
    let table = table(&[weighted("light", 1), weighted("heavy", 3), weighted("first", 0)]);
    let orders = Vec::from_iter((0..1000).map(|seed| table.choose(None, seed).unwrap().addresses));
    assert!(orders.iter().all(|order| order.len() == 3 && order[0].host == "first"));
    let heavy = orders.iter().filter(|order| order[1].host == "heavy").count();
    assert!((700..800).contains(&heavy), "{heavy}");
}

#[test]
fn what_is_printed_parses_to_the_same_channel() {
    let mut random = fastrand::Rng::with_seed(8);
    let word = |random: &mut fastrand::Rng, letters: &str| {
        let letters = Vec::from_iter(letters.chars());
        String::from_iter((0..random.usize(1..20)).map(|_| letters[random.usize(..letters.len())]))
    };
    for _ in 0..500 {
        let addresses = Vec::from_iter((0..random.u16(1..5)).map(|number| Address {
            host: match random.bool() {
                true => word(&mut random, "az09.-_"),
                false => std::net::Ipv6Addr::from_bits(random.u128(..)).to_string(),
            },
            port: random.u16(1..10_000) + 10_000 * number,
        }));
        let channel = Channel { name: word(&mut random, "Az09._/%"), is_tls: false, addresses };
        assert_eq!(Channel::parse(&channel.to_string()).as_ref(), Ok(&channel));
        let ini = ClientIni::parse("i", &format!("CHANNELS:\n ServerConnectionParms={channel}"));
        assert_eq!(ini.unwrap().channel.as_ref(), Some(&channel));
        let listed = channel.addresses.iter().map(|it| json!({ "host": it.host, "port": it.port }));
        let connection = json!({ "connection": Vec::from_iter(listed) });
        let entry = json!({ "name": channel.name, "clientConnection": connection });
        assert_eq!(table(&[entry]).choose(None, 0), Ok(channel));
    }
}
