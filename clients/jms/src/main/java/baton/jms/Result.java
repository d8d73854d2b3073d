package baton.jms;

import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CompletionException;
import java.util.function.Consumer;
import org.apache.qpid.jms.provider.AsyncResult;
import org.apache.qpid.jms.provider.ProviderException;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** The result of a request, to wait for or to act on. Only its first completion counts. */
final class Result implements AsyncResult {
    private static final Logger LOG = LoggerFactory.getLogger(Result.class);

    private final CompletableFuture<Void> future = new CompletableFuture<>();

    /** A result whose callbacks run on the thread that completes it. */
    static Result of(Runnable success, Consumer<ProviderException> failure) {
        Result result = new Result();
        result.future.whenComplete((nothing, cause) -> {
            try {
                if (cause == null) {
                    success.run();
                } else {
                    failure.accept((ProviderException) cause);
                }
            } catch (RuntimeException bug) {
                // The future would keep it to itself.
                LOG.error("Could not pass on the result of a request", bug);
            }
        });
        return result;
    }

    /** Cannot be interrupted: the broker answers, or the line is lost, which fails the result. */
    void await() throws ProviderException {
        try {
            future.join();
        } catch (CompletionException failure) {
            throw (ProviderException) failure.getCause();
        }
    }

    /** Waits likewise, for a caller that does not care how it ends. */
    void awaitCompletion() {
        future.exceptionally(failure -> null).join();
    }

    @Override
    public void onSuccess() {
        future.complete(null);
    }

    @Override
    public void onFailure(ProviderException cause) {
        future.completeExceptionally(cause);
    }

    @Override
    public boolean isComplete() {
        return future.isDone();
    }
}
