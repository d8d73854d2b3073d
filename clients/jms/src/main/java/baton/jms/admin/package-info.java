/** Typed administration of a queue manager. Start at {@link baton.jms.admin.BatonAdmin}. */
package baton.jms.admin;
