package baton.examples;

import baton.jms.BatonConnectionFactory;
import jakarta.jms.ConnectionFactory;
import java.util.List;
import org.springframework.context.annotation.AnnotationConfigApplicationContext;
import org.springframework.context.annotation.Bean;
import org.springframework.context.annotation.Configuration;
import org.springframework.jms.annotation.EnableJms;
import org.springframework.jms.annotation.JmsListener;
import org.springframework.jms.config.DefaultJmsListenerContainerFactory;
import org.springframework.jms.connection.CachingConnectionFactory;
import org.springframework.jms.core.JmsTemplate;
import org.springframework.messaging.handler.annotation.SendTo;

/**
 * Sends orders with a {@link JmsTemplate}, and ships them in a listener container.
 *
 * <p>Only the connection factory is Baton's. It runs until it is interrupted.
 */
@Configuration
@EnableJms
public class SpringOrders {
    public static void main(String[] args) {
        if (args.length == 0) {
            System.err.println("usage: spring-orders URL [ORDER ...]");
            System.exit(2);
        }
        var context = new AnnotationConfigApplicationContext();
        context.registerBean(ConnectionFactory.class, () -> new BatonConnectionFactory(args[0]));
        context.register(SpringOrders.class);
        context.registerShutdownHook();
        context.refresh();

        JmsTemplate template = context.getBean(JmsTemplate.class);
        for (String order : List.of(args).subList(1, args.length)) {
            template.convertAndSend("ORDERS", order);
        }
    }

    /** Your work goes here. The get and the put commit together; an exception backs both out. */
    @JmsListener(destination = "ORDERS")
    @SendTo("SHIPPED")
    public String ship(String order) {
        if (order.equals("unicorn")) {
            throw new IllegalArgumentException("we have no " + order);
        }
        return "shipped " + order;
    }

    @Bean
    DefaultJmsListenerContainerFactory jmsListenerContainerFactory(ConnectionFactory baton) {
        var containers = new DefaultJmsListenerContainerFactory();
        containers.setConnectionFactory(baton);
        containers.setSessionTransacted(true);
        // With order=strict on the queue, the three take turns and keep its order.
        containers.setConcurrency("3-3");
        return containers;
    }

    @Bean
    JmsTemplate jmsTemplate(ConnectionFactory baton) {
        // Without the cache, the template would connect anew for every message.
        return new JmsTemplate(new CachingConnectionFactory(baton));
    }
}
