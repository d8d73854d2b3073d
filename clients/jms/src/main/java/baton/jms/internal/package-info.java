/** What the client's packages share. It is not for applications, and may change in any release. */
package baton.jms.internal;
