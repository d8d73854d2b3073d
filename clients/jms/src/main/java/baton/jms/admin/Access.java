package baton.jms.admin;

import jakarta.jms.JMSException;
import java.util.List;
import java.util.Map;

/** Built-in users and groups, and grants. */
public final class Access {
    private final AdminLink link;

    Access(AdminLink link) {
        this.link = link;
    }

    /**
     * Creates a user, who has no rights until some are granted.
     *
     * @param name its name
     * @param attributes any of {@code password}, {@code description}, {@code enabled} and {@code
     *     subject}
     * @return the user as it now is
     * @throws JMSException if it is refused or fails
     */
    public UserInfo createUser(String name, Map<String, String> attributes) throws JMSException {
        Command command = Command.about("user_create", name).with("attributes", attributes);
        return link.ask(command, "user", UserInfo::read);
    }

    /**
     * Changes some attributes of a user.
     *
     * @param name its name
     * @param attributes those to change
     * @return the user as it now is
     * @throws JMSException if it is refused or fails
     */
    public UserInfo alterUser(String name, Map<String, String> attributes) throws JMSException {
        Command command = Command.about("user_alter", name).with("attributes", attributes);
        return link.ask(command, "user", UserInfo::read);
    }

    /**
     * {@return one user}
     *
     * @param name its name
     * @throws JMSException if it is refused or fails
     */
    public UserInfo user(String name) throws JMSException {
        return link.ask(Command.about("user_show", name), "user", UserInfo::read);
    }

    /**
     * {@return the users, in name order}
     *
     * @throws JMSException if it is refused or fails
     */
    public List<UserInfo> users() throws JMSException {
        return link.list(new Command("user_list"), "users", UserInfo::read);
    }

    /**
     * Deletes a user with its grants and memberships, and ends its connections.
     *
     * @param name its name
     * @throws JMSException if it is refused or fails
     */
    public void deleteUser(String name) throws JMSException {
        link.run(Command.about("user_delete", name));
    }

    /**
     * Creates a group of users.
     *
     * @param name its name
     * @param attributes either of {@code description} and {@code members}, with commas between
     * @return the group as it now is
     * @throws JMSException if it is refused or fails
     */
    public GroupInfo createGroup(String name, Map<String, String> attributes) throws JMSException {
        Command command = Command.about("group_create", name).with("attributes", attributes);
        return link.ask(command, "members", GroupInfo::read);
    }

    /**
     * Changes a group.
     *
     * @param name its name
     * @param attributes those to change, or members to {@code add} or {@code remove}
     * @return the group as it now is
     * @throws JMSException if it is refused or fails
     */
    public GroupInfo alterGroup(String name, Map<String, String> attributes) throws JMSException {
        Command command = Command.about("group_alter", name).with("attributes", attributes);
        return link.ask(command, "members", GroupInfo::read);
    }

    /**
     * {@return one group}
     *
     * @param name its name
     * @throws JMSException if it is refused or fails
     */
    public GroupInfo group(String name) throws JMSException {
        return link.ask(Command.about("group_show", name), "members", GroupInfo::read);
    }

    /**
     * {@return the groups, in name order}
     *
     * @throws JMSException if it is refused or fails
     */
    public List<GroupInfo> groups() throws JMSException {
        return link.list(new Command("group_list"), "groups", GroupInfo::read);
    }

    /**
     * Deletes a group with its grants.
     *
     * @param name its name
     * @throws JMSException if it is refused or fails
     */
    public void deleteGroup(String name) throws JMSException {
        link.run(Command.about("group_delete", name));
    }

    /**
     * Adds to someone's rights.
     *
     * @param grant the rights to add
     * @return all that they now have on that name
     * @throws JMSException if it is refused or fails
     */
    public Grant grant(Grant grant) throws JMSException {
        return link.ask(new Command("grant").with("grant", grant.asJson()), "grant", Grant::read);
    }

    /**
     * Takes rights out of the grant on that very name.
     *
     * @param grant the rights to take
     * @return what is left
     * @throws JMSException if it is refused or fails
     */
    public Grant revoke(Grant grant) throws JMSException {
        return link.ask(new Command("revoke").with("grant", grant.asJson()), "grant", Grant::read);
    }

    /**
     * {@return every grant}
     *
     * @throws JMSException if it is refused or fails
     */
    public List<Grant> grants() throws JMSException {
        return link.list(new Command("grant_list"), "grants", Grant::read);
    }

    /**
     * {@return whether a user has a right} Any user may ask about itself.
     *
     * @param user the user's name
     * @param right the right
     * @param on what it is on
     * @throws JMSException if it is refused or fails
     */
    public boolean isAllowed(String user, Right right, Resource on) throws JMSException {
        Command command = new Command("auth_check")
                .with("user", user).with("right", Values.word(right)).with("on", on.asJson());
        return link.ask(command, "decision", decision -> decision.get("allowed").isTrue());
    }
}
