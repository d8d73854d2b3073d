use std::fmt::Debug;

use baton_amqp::*;

use crate::support::*;

fn round_trip<T: Encode + Decode + PartialEq + Debug>(value: T) {
    assert_eq!(T::decode(&value.encode_to_vec()), Ok(value));
}

fn states() -> Vec<DeliveryState> {
    let txn_id = TxnId::new(&[9; 36]).unwrap();
    let message_annotations = Map::new().with("x-opt-why", "busy");
    let outcomes = [
        Outcome::Accepted,
        Outcome::Rejected(None),
        Outcome::rejected(Error::new(condition::NOT_FOUND, "no").with_info("reason-code", 2085)),
        Outcome::Released,
        Outcome::modified(true, false),
        Outcome::Modified(Modified { message_annotations, ..Modified::default() }),
        Outcome::Declared(txn_id),
    ];
    let mut states = vec![
        DeliveryState::Received(Received { section_number: 1, section_offset: 1 << 40 }),
        DeliveryState::Transactional { txn_id, outcome: None },
    ];
    for outcome in outcomes {
        states.push(DeliveryState::Transactional { txn_id, outcome: Some(outcome.clone()) });
        states.push(outcome.into());
    }
    states
}

#[test]
fn every_performative_round_trips() {
    let symbols = vec![Symbol::from("a"), "b".repeat(300).into()];
    let properties = Fields::new().with("product", "Baton");
    let error = Some(Error::new(condition::INTERNAL_ERROR, "x".repeat(300)));
    round_trip(Performative::Open(Box::new(Open {
        hostname: Some("host".into()),
        max_frame_size: 512,
        channel_max: 0,
        idle_time_out: Some(1),
        incoming_locales: vec!["en".into()],
        desired_capabilities: symbols.clone(),
        properties: properties.clone(),
        ..Open::new("id")
    })));
    round_trip(Performative::Begin(Begin { remote_channel: Some(0), handle_max: 0, ..begin(9) }));
    let source = Source {
        durable: Durability::UnsettledState,
        expiry_policy: ExpiryPolicy::Never,
        timeout: 3,
        distribution_mode: Some("copy".into()),
        filter: Fields::new().with("selector", Value::described(0x468c_0000_0004_u64, "a = 1")),
        default_outcome: Some(Outcome::modified(true, false)),
        outcomes: symbols.clone(),
        capabilities: symbols,
        ..Source::new("Q")
    };
    let dynamic_node_properties = Fields::new().with(LifetimePolicy::KEY, LifetimePolicy::OnClose);
    assert_eq!(LifetimePolicy::of(&dynamic_node_properties), Some(LifetimePolicy::OnClose));
    let dynamic = Target { dynamic: true, dynamic_node_properties, ..Target::default() };
    for target in [None, Some(dynamic.into()), Some(Coordinator::local().into())] {
        round_trip(Performative::Attach(Box::new(Attach {
            snd_settle_mode: SenderSettleMode::Settled,
            rcv_settle_mode: ReceiverSettleMode::Second,
            source: Some(source.clone()),
            target,
            unsettled: Some(Value::Map(vec![])),
            max_message_size: Some(1 << 33),
            properties: properties.clone(),
            ..producer(7)
        })));
    }
    round_trip(Performative::Flow(Flow { drain: true, echo: true, properties, ..credit(1, 2, 3) }));
    for state in states().into_iter().map(Some) {
        round_trip(Performative::Disposition(Disposition {
            state: state.clone(),
            ..accepting(1, 2)
        }));
        round_trip(Performative::Transfer(Transfer { state, batchable: true, ..transfer(1, 2) }));
    }
    round_trip(Performative::Detach(Detach { handle: 1, closed: true, error: error.clone() }));
    round_trip(Performative::End(End { error: error.clone() }));
    round_trip(Performative::Close(Close { error }));
}

#[test]
fn every_sasl_frame_round_trips() {
    round_trip(SaslFrame::Mechanisms(SaslMechanisms { mechanisms: vec!["PLAIN".into()] }));
    round_trip(SaslFrame::Init(SaslInit::plain("ann", "secret")));
    round_trip(SaslFrame::Challenge(SaslChallenge { challenge: "c".into() }));
    round_trip(SaslFrame::Response(SaslResponse { response: "".into() }));
    round_trip(SaslFrame::Outcome(SaslOutcome { code: SaslCode::SysTemp, additional_data: None }));
    assert!(!format!("{:?}", SaslInit::plain("ann", "secret")).contains("secret"));
}

#[test]
fn frames_have_the_specified_encodings() {
    assert_eq!(framed(1, &Close::default(), &[]), hex("0000000c 02 00 0001 005318 45"));
    assert_eq!(Open::new("a").encode_to_vec(), hex("005310 c0 04 01 a10161"));
    assert_eq!(begin(5).encode_to_vec(), hex("005311 c0 06 04 40 43 5205 43"));
    assert_eq!(
        credit(1, 2, 3).encode_to_vec(),
        hex("005313 c0 0f 07 43 70000f4240 43 43 5201 5202 5203")
    );
    assert_eq!(accepting(1, 2).encode_to_vec(), hex("005315 c0 0b 05 41 5201 5202 41 00532445"));
    assert_eq!(
        Transfer { more: true, ..transfer(0, 1) }.encode_to_vec(),
        hex("005314 c0 11 06 43 5201 a0080000000000000001 40 40 41")
    );
}

#[test]
fn descriptors_may_be_names_or_long_numbers() {
    let accepted = [symbolic_descriptor("amqp:accepted:list"), hex("45")].concat();
    let list = [vec![0xc0, 7 + accepted.len() as u8], hex("05 41 5201 5202 41"), accepted].concat();
    for descriptor in [symbolic_descriptor("amqp:disposition:list"), hex("00 80 0000000000000015")]
    {
        let decoded = Performative::decode(&[descriptor, list.clone()].concat());
        assert_eq!(decoded, Ok(Performative::Disposition(accepting(1, 2))));
    }
}

#[test]
fn fields_are_read_by_the_rules_for_composites() {
    let lone_capability = Coordinator::decode(&hex("005330 c0 04 01 a30178")).unwrap();
    assert_eq!(lone_capability.capabilities, ["x"]);
    assert_eq!(End::decode(&hex("005317 c0 04 02 40 5201")), Ok(End::default()));
    assert_eq!(Detach::decode(&hex("005316 45")), Err(DecodeError::MissingField("Detach.handle")));
    let long_tag = [hex("005314 c0 2a 03 43 43 a025"), vec![0; 37]].concat();
    assert!(Transfer::decode(&long_tag).unwrap_err().to_string().contains("36 bytes"));
}

#[test]
fn control_messages_are_a_lone_value_but_may_arrive_with_more() {
    let discharge = Control::Discharge { txn_id: TxnId::new(b"t").unwrap(), fail: true };
    for (control, text) in [
        (Control::DECLARE, "005377 005331 45"),
        (discharge.clone(), "005377 005332 c0 05 02 a00174 41"),
    ] {
        let mut bytes = Vec::new();
        control.encode(&mut bytes);
        assert_eq!(bytes, hex(text));
        assert_eq!(Control::decode(&bytes), Ok(control));
    }
    let with_empty_sections = [
        hex("00537045 00537345 005377"),
        symbolic_descriptor("amqp:discharge:list"),
        hex("c0 05 02 a00174 41"),
    ];
    assert_eq!(Control::decode(&with_empty_sections.concat()), Ok(discharge));
    assert!(Control::decode(&encoded(&Message::value("hello"))).is_err());
    assert!(Control::decode(&[]).is_err());
}
