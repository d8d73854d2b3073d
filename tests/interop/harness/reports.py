"""Asking for MQ's reports, and reading them."""

from proton import Message, int32

FIRST_BITS = {"COA": 8, "COD": 11, "Expiration": 21, "Exception": 24}
NO_DATA, SOME_DATA, FULL_DATA = 1, 3, 7


def asking(*reports, data=NO_DATA, flags=0, body="body", reply_to="REPORTS", **fields):
    properties = {f"JMS_IBM_Report_{it}": int32(data << FIRST_BITS[it]) for it in reports}
    properties |= {"JMS_IBM_Report_Pass_Msg_ID": int32(flags), "own": 1}
    fields = {"id": "ID:1", "correlation_id": "theirs", "durable": True} | fields
    return Message(body=body, reply_to=reply_to, properties=properties, **fields)


def feedback(deliveries):
    return [each.message.properties["JMS_IBM_Feedback"] for each in deliveries]
