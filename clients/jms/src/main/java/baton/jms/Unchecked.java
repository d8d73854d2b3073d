package baton.jms;

import jakarta.jms.JMSException;
import org.apache.qpid.jms.exceptions.JmsExceptionSupport;

/** Turns the classic API's exceptions into the simplified API's, with the same error code. */
final class Unchecked {
    interface Call<T> {
        T get() throws JMSException;
    }

    interface Step {
        void run() throws JMSException;
    }

    private Unchecked() {
    }

    static <T> T get(Call<T> call) {
        try {
            return call.get();
        } catch (JMSException failure) {
            throw JmsExceptionSupport.createRuntimeException(failure);
        }
    }

    static void run(Step step) {
        get(() -> {
            step.run();
            return null;
        });
    }
}
