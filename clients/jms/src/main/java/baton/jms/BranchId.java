package baton.jms;

import java.util.HexFormat;
import javax.transaction.xa.Xid;

/** An XID in the broker's words: its format in decimal, then its two parts in hex. */
record BranchId(String text) implements Xid {
    private static final HexFormat HEX = HexFormat.of();

    static BranchId of(Xid xid) {
        byte[] qualifier = xid.getBranchQualifier();
        return new BranchId(xid.getFormatId() + ":" + HEX.formatHex(xid.getGlobalTransactionId())
                + ":" + (qualifier == null ? "" : HEX.formatHex(qualifier)));
    }

    @Override
    public int getFormatId() {
        return Integer.parseInt(part(0));
    }

    @Override
    public byte[] getGlobalTransactionId() {
        return HEX.parseHex(part(1));
    }

    @Override
    public byte[] getBranchQualifier() {
        return HEX.parseHex(part(2));
    }

    private String part(int index) {
        return text.split(":", -1)[index];
    }

    @Override
    public String toString() {
        return text;
    }
}
