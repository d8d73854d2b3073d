package baton.jms;

import java.io.DataInputStream;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.net.InetAddress;
import java.net.ServerSocket;
import java.net.Socket;
import java.nio.ByteBuffer;
import java.nio.charset.StandardCharsets;
import java.util.ArrayList;
import java.util.List;
import java.util.function.Predicate;

/** Stands between clients and a broker on loopback, and cuts a connection at a chosen frame. */
final class Proxy implements AutoCloseable {
    private static final int PROTOCOL_HEADER = 0x414d5150;
    private static final int EMPTY_FRAME_BYTES = 8;

    enum Cut {
        /** Both ends see the connection close. */
        CLEAN,
        /** Only the client does. The broker goes on believing in it. */
        HALF_OPEN
    }

    record Frame(boolean isToBroker, byte[] bytes) {
        boolean contains(String text) {
            return new String(bytes, StandardCharsets.ISO_8859_1).contains(text);
        }

        /** A commit or rollback, by the descriptor of its body. */
        boolean isDischarge() {
            return isToBroker && contains("\0Sw\0S2");
        }
    }

    private final ServerSocket listener = new ServerSocket(0, 50, InetAddress.getLoopbackAddress());
    private final int brokerPort;
    private final List<Relay> relays = new ArrayList<>();
    private Predicate<Frame> trigger;
    private Cut cut;
    private boolean isRefusing;
    private boolean refusesAfterCut;
    private Relay lastCut;
    private Frame withheld;
    private String hidden;

    Proxy(int brokerPort) throws IOException {
        this.brokerPort = brokerPort;
        spawn(this::accept);
    }

    String url() {
        return "amqp://127.0.0.1:" + listener.getLocalPort();
    }

    /** Lets that many more frames pass, in either direction, and cuts in place of the next. */
    void cutAfter(int frames, Cut how) {
        int[] seen = {0};
        cutAt(frame -> seen[0]++ == frames, how);
    }

    synchronized void cutAt(Predicate<Frame> when, Cut how) {
        trigger = when;
        cut = how;
        lastCut = null;
    }

    /** Cuts in place of the broker's first frame after the client has sent this text. */
    void cutAnswerTo(String text) {
        cutAnswerTo(frame -> frame.isToBroker() && frame.contains(text));
    }

    void cutAnswerTo(Predicate<Frame> request) {
        boolean[] wasSent = {false};
        cutAt(frame -> {
            wasSent[0] |= request.test(frame);
            return wasSent[0] && !frame.isToBroker();
        }, Cut.CLEAN);
    }

    /** Drops whatever the broker sends on the connections that there are now. */
    synchronized void muteBroker() {
        relays.forEach(relay -> relay.isMuted = true);
    }

    synchronized boolean isArmed() {
        return trigger != null;
    }

    /** Calls off a cut, and says whether it had already happened. */
    synchronized boolean disarm() {
        trigger = null;
        return lastCut != null;
    }

    synchronized boolean hasCut() {
        return lastCut != null;
    }

    synchronized void cutNow() {
        relays.forEach(relay -> relay.cut(Cut.CLEAN));
    }

    /** Sends the broker the frame that a half-open cut took the place of. */
    synchronized void deliverLate() {
        try {
            lastCut.broker.getOutputStream().write(withheld.bytes());
        } catch (IOException brokerHasClosed) {
            lastCut.cut(Cut.CLEAN);
        }
    }

    synchronized void refuse(boolean refuses) {
        isRefusing = refuses;
        refusesAfterCut = false;
    }

    synchronized void refuseAfterCut() {
        refusesAfterCut = true;
    }

    /** Garbles a name wherever the broker sends it. */
    synchronized void hide(String name) {
        hidden = name;
    }

    @Override
    public void close() throws IOException {
        listener.close();
        cutNow();
    }

    private void accept() {
        while (!listener.isClosed()) {
            Socket client = null;
            try {
                client = listener.accept();
                admit(client);
            } catch (IOException closedOrBrokerIsDown) {
                shut(client);
            }
        }
    }

    private synchronized void admit(Socket client) throws IOException {
        if (isRefusing) {
            throw new IOException("refusing");
        }
        Relay relay = new Relay(client, new Socket(InetAddress.getLoopbackAddress(), brokerPort));
        relay.client.setTcpNoDelay(true);
        relay.broker.setTcpNoDelay(true);
        relays.add(relay);
        spawn(() -> pump(relay, true));
        spawn(() -> pump(relay, false));
    }

    private void pump(Relay relay, boolean isToBroker) {
        try {
            Socket source = isToBroker ? relay.client : relay.broker;
            DataInputStream input = new DataInputStream(source.getInputStream());
            while (true) {
                int size = input.readInt();
                byte[] bytes = new byte[size == PROTOCOL_HEADER ? EMPTY_FRAME_BYTES : size];
                ByteBuffer.wrap(bytes).putInt(size);
                input.readFully(bytes, Integer.BYTES, bytes.length - Integer.BYTES);
                pass(relay, new Frame(isToBroker, bytes));
            }
        } catch (IOException ended) {
            synchronized (this) {
                if (!relay.isCut || !isToBroker) {
                    relay.cut(Cut.CLEAN);
                    shut(relay.broker);
                }
            }
        }
    }

    private synchronized void pass(Relay relay, Frame frame) throws IOException {
        if (relay.isCut || relay.isMuted && !frame.isToBroker()) {
            return;
        } else if (trigger != null && frame.bytes().length > EMPTY_FRAME_BYTES
                && trigger.test(frame)) {
            trigger = null;
            lastCut = relay;
            withheld = frame;
            isRefusing = refusesAfterCut;
            relay.cut(cut);
            return;
        }
        byte[] bytes = frame.bytes();
        if (hidden != null && !frame.isToBroker()) {
            bytes = new String(bytes, StandardCharsets.ISO_8859_1)
                    .replace(hidden, "x".repeat(hidden.length()))
                    .getBytes(StandardCharsets.ISO_8859_1);
        }
        (frame.isToBroker() ? relay.broker : relay.client).getOutputStream().write(bytes);
    }

    private static void spawn(Runnable work) {
        Thread thread = new Thread(work, "proxy");
        thread.setDaemon(true);
        thread.start();
    }

    private static void shut(Socket socket) {
        try {
            if (socket != null) {
                socket.close();
            }
        } catch (IOException failure) {
            throw new UncheckedIOException(failure);
        }
    }

    private static final class Relay {
        private final Socket client;
        private final Socket broker;
        private boolean isCut;
        private boolean isMuted;

        Relay(Socket client, Socket broker) {
            this.client = client;
            this.broker = broker;
        }

        void cut(Cut how) {
            isCut = true;
            shut(client);
            try {
                if (how == Cut.CLEAN) {
                    // Closing could reset the connection, and lose frames that have been passed on.
                    broker.shutdownOutput();
                }
            } catch (IOException alreadyEnded) {
                shut(broker);
            }
        }
    }
}
