package sdk

import (
	"strconv"
	"testing"
)

func TestHistory(t *testing.T) {
	play(t, func(s scene) {
		d, lock := s.connect(shared.Addr), fields{"name": s.Name()}
		d.send("history", lock).gives([]any{})
		d.lock(fields{"note": "grüß ☃"}).unlock()
		shared.Do("LOCK.ACQUIRE", s.Name(), "dead", "20")
		d.lock()
		shared.Do("LOCK.BREAK", s.Name())

		var events []map[string]string
		var kinds []string
		for _, record := range shared.Do("LOCK.HISTORY", "MATCH", s.Name()).Items {
			event := map[string]string{}
			for i := 0; i < len(record.Items); i += 2 {
				event[record.Items[i].Text] = record.Items[i+1].Text
			}
			events, kinds = append(events, event), append(kinds, event["event"])
		}
		s.want("the history", kinds, "[broken granted expired granted released granted]")
		d.send("history", lock).gives(events)
		d.send("history", lock, fields{"count": 2}).gives(events[:2])

		expiry, err := strconv.ParseInt(events[2]["time"], 10, 64)
		if err != nil {
			s.Fatal(err)
		}
		d.send("history", lock, fields{"since": expiry}).gives(events[:3])
	})
}
