package baton.jms;

import static org.junit.jupiter.api.Assertions.assertEquals;

import java.util.concurrent.TimeUnit;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

class MomentTest {
    @ParameterizedTest
    @CsvSource({"neither clock is upset, 2, 2, 2", "the machine was suspended, 0, 3, 3",
        "the wall clock was set back, 2, -5, 2"})
    void theAgeIsTheLargerOfTwo(String story, long monotonicHours, long wallHours, long hours) {
        Moment now = Moment.now();
        Moment then = new Moment(now.monotonicNanos() - TimeUnit.HOURS.toNanos(monotonicHours),
                now.wallMillis() - TimeUnit.HOURS.toMillis(wallHours));
        assertEquals(hours, TimeUnit.MILLISECONDS.toHours(then.ageMillis()), story);
    }
}
