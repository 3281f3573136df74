package fault

import (
	"strings"
	"syscall"
	"time"
)

// run is what the schedule knows of one process of a node. Times count from the round's start.
type run struct {
	// logStart is the length of the node's log before it.
	logStart int
	// logAtWipe is that length when each other node was last wiped, if that was since.
	logAtWipe map[*Node]int
	// killedAt is 0 unless the schedule has killed it.
	killedAt time.Duration
	// diskBrokenAt is when its disk was last given a fault, or else when it began.
	diskBrokenAt time.Duration
	// endPause ends the outage of its latest pause.
	endPause func(until time.Duration)
}

func (s *schedule) launchAll() {
	s.collectExits()
	for _, node := range s.members {
		s.launch(node)
	}
}

func (s *schedule) launch(node *Node) {
	if !node.Launched() && !s.operator.keepsDown(node) && s.absent[node] == 0 {
		s.shaky[node], s.calm = true, false
		s.runs[node] = &run{logStart: len(node.Log()), logAtWipe: map[*Node]int{}, diskBrokenAt: s.round.now()}
		s.round.outages.addLaunch(node.ID, s.round.now())
		node.Launch()
	}
}

// resume counts a node as paused until it has replied to a read. Before that it may not
// know that the others have given it up, and are sending its clients elsewhere.
func (s *schedule) resume(node *Node) {
	node.Resume()
	c, endPause := s.round.connect(node, patient), s.runs[node].endPause
	s.runs[node].endPause = nil
	s.round.working.Go(func() {
		defer c.close()
		endPause(c.do("GET", s.probeKey()).ended)
	})
}

func (s *schedule) collectExits() {
	for _, node := range s.members {
		if node.Exited() {
			s.collect(node)
		}
	}
}

// collect waits for a node's end. Its good reasons to have exited are an error that its
// disk was made to give, and a change of members.
func (s *schedule) collect(node *Node) {
	status, ended := node.Wait(), s.runs[node]
	now := s.round.now()
	if ended.endPause != nil {
		ended.endPause(now)
	}
	if s.collectCrash(node) {
		return
	}
	if status == Killed && ended.killedAt != 0 {
		s.round.outages.add(outage{node.ID, death, ended.killedAt, now})
		return
	}
	log := strings.TrimSpace(node.Log()[ended.logStart:])
	_, reason, _ := strings.Cut(log[max(0, strings.LastIndex(log, "stopping: ")):], "stopping: ")
	reason, _, _ = strings.Cut(reason, "\n")
	switch {
	case status == 1 && (strings.Contains(reason, syscall.EIO.Error()) || strings.Contains(reason, syscall.ENOSPC.Error())):
		s.round.outages.add(outage{node.ID, death, ended.diskBrokenAt, now})
	case !s.operator.explainsExit(node, status, log):
		s.round.violated("exits", "%s exited with status %d. Its log ends: %s", node.ID, status, log[max(0, len(log)-600):])
		s.round.trial.Fatalf("the round cannot go on without %s", node.ID)
	}
	s.round.journal.note(now, "%s has exited with status %d: %s", node.ID, status, reason)
}
