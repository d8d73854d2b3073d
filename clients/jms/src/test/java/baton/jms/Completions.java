package baton.jms;

import jakarta.jms.CompletionListener;
import jakarta.jms.Message;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.BlockingQueue;
import java.util.concurrent.LinkedBlockingQueue;

/** Records each asynchronous send as its text, followed by the reason code if it failed. */
final class Completions implements CompletionListener {
    private final BlockingQueue<String> outcomes = new LinkedBlockingQueue<>();

    @Override
    public void onCompletion(Message message) {
        outcomes.add(Fixture.text(message));
    }

    @Override
    public void onException(Message message, Exception failure) {
        outcomes.add(Fixture.text(message) + " " + Baton.reasonCode(failure));
    }

    List<String> next(int count) throws InterruptedException {
        List<String> next = new ArrayList<>();
        while (next.size() < count) {
            next.add(Fixture.next(outcomes));
        }
        return next;
    }
}
