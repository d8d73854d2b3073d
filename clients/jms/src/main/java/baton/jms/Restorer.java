package baton.jms;

import org.apache.qpid.jms.meta.JmsConsumerInfo;
import org.apache.qpid.jms.meta.JmsProducerInfo;
import org.apache.qpid.jms.meta.JmsResource;
import org.apache.qpid.jms.meta.JmsResource.ResourceState;
import org.apache.qpid.jms.provider.AsyncResult;
import org.apache.qpid.jms.provider.ProviderException;
import org.apache.qpid.jms.provider.ProviderWrapper;
import org.apache.qpid.jms.provider.exceptions.ProviderIOException;

/** The provider through which Qpid JMS opens everything again, on a line not yet in use. */
final class Restorer extends ProviderWrapper<BatonProvider> {
    private Line fresh;

    /** This takes the place of the provider's listener, so it must come before the real one. */
    Restorer(BatonProvider provider) {
        super(provider);
    }

    void restore(Line line) throws Exception {
        fresh = line;
        next.getProviderListener().onConnectionRecovery(this);
    }

    @Override
    public void create(JmsResource resource, AsyncResult request) {
        Line line = fresh;
        line.submit(result -> BatonProvider.open(line, resource, result),
                Result.of(request::onSuccess, cause -> onRefused(resource, cause, request)));
    }

    /** A queue that has gone meanwhile closes its own links, and not the whole connection. */
    private void onRefused(JmsResource resource, ProviderException cause, AsyncResult request) {
        boolean isLink = resource instanceof JmsConsumerInfo || resource instanceof JmsProducerInfo;
        if (cause instanceof ProviderIOException || !isLink) {
            request.onFailure(cause);
        } else if (Reason.isStopping(cause)) {
            // Qpid JMS has marked it closed, and would leave it out next time.
            resource.setState(ResourceState.OPEN);
            request.onFailure(cause);
        } else {
            next.getProviderListener().onResourceClosed(resource, Refusal.coded(cause));
            request.onSuccess();
        }
    }
}
