/**
 * Baton's JMS client, a layer over Apache Qpid JMS. Start at {@link
 * baton.jms.BatonConnectionFactory}.
 */
package baton.jms;
