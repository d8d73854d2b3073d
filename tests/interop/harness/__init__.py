"""What the tests share: broker processes, a Proton client and a raw AMQP peer."""
