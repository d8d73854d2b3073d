/**
 * A program that carries messages between Baton and any other JMS provider. Start at {@link
 * baton.jms.bridge.Bridge}.
 */
package baton.jms.bridge;
