//! Trigger messages in AMQP. The properties have the names of MQ's MQTM.

use baton_amqp::Message;
use baton_engine::TriggerMessage;
use bytes::Bytes;

pub const MANAGER: &str = "QMgrName";
pub const QUEUE: &str = "QName";
pub const PROCESS: &str = "ProcessName";
pub const DATA: &str = "TriggerData";
pub const APPLICATION_TYPE: &str = "ApplType";
pub const APPLICATION: &str = "ApplId";
pub const ENVIRONMENT_DATA: &str = "EnvData";
pub const USER_DATA: &str = "UserData";

pub(crate) fn render(trigger: &TriggerMessage<'_>) -> Bytes {
    let mut message = Message::value(trigger.queue);
    for (name, value) in [
        (MANAGER, trigger.manager),
        (QUEUE, trigger.queue),
        (PROCESS, trigger.process),
        (DATA, trigger.data),
        (APPLICATION_TYPE, trigger.application_type),
        (APPLICATION, trigger.application),
        (ENVIRONMENT_DATA, trigger.environment_data),
        (USER_DATA, trigger.user_data),
    ] {
        message.application_properties.insert(name, value.trim());
    }
    let mut bytes = Vec::new();
    message.encode(&mut bytes);
    bytes.into()
}
