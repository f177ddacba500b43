// Package nexmark is the auction site of the Nexmark benchmark: a generator of its events, and its queries.
package nexmark

import (
	"fmt"
	"math"
	"math/rand/v2"
	"time"
)

// Schema creates the tables. A bid has an id, as it would in a database.
const Schema = `
CREATE TABLE person (id BIGINT PRIMARY KEY, name VARCHAR, email VARCHAR, card VARCHAR, city VARCHAR, state VARCHAR, joined_at TIMESTAMP, extra VARCHAR);
CREATE TABLE auction (id BIGINT PRIMARY KEY, item VARCHAR, description VARCHAR, initial_bid BIGINT, reserve BIGINT,
  opened_at TIMESTAMP, expires_at TIMESTAMP, seller BIGINT, category BIGINT, extra VARCHAR);
CREATE TABLE bid (id BIGINT PRIMARY KEY, auction BIGINT, bidder BIGINT, price BIGINT, channel VARCHAR, url VARCHAR, placed_at TIMESTAMP, extra VARCHAR);
CREATE TABLE label (PRIMARY KEY (id)) AS SELECT range AS id, 'label ' || range AS label FROM range(10000)`

// Tables names those that get events, in the order of a [Batch].
var Tables = [...]string{"person", "auction", "bid"}

// A Batch has each table's new rows, as lines of JSON.
type Batch [len(Tables)][]byte

const (
	// Each round of events is one person, three auctions, and 46 bids.
	round, auctionsInRound = 50, 3
	// pace is the time between events on the site's clock.
	pace = 100 * time.Microsecond
	// Bids go to the newest auctions, and come from the newest people.
	openAuctions, activePeople = 100, 1000
)

var (
	opening  = time.Date(2026, 3, 1, 11, 59, 30, 0, time.UTC)
	names    = []string{"Ada", "Bruno", "Chen", "Dalia", "Emil", "Farah", "Goran", "Hana", "Ivo", "Jun"}
	places   = [][2]string{{"Salem", "OR"}, {"Boise", "ID"}, {"Fresno", "CA"}, {"Tacoma", "WA"}, {"Tucson", "AZ"}, {"Casper", "WY"}}
	partners = []string{"Apple", "Google", "Facebook", "Baidu"}
)

// A Generator gives the same events on every run.
type Generator struct {
	random                   *rand.Rand
	events, people, auctions int
}

// New returns a generator at the first event.
func New() *Generator { return &Generator{random: rand.New(rand.NewPCG(2002, 1))} }

// Next returns that many more events.
func (g *Generator) Next(events int) (b Batch) {
	for range events {
		switch place := g.events % round; {
		case place == 0:
			b[0] = g.appendPerson(b[0])
		case place <= auctionsInRound:
			b[1] = g.appendAuction(b[1])
		default:
			b[2] = g.appendBid(b[2])
		}
		g.events++
	}
	return b
}

func (g *Generator) appendPerson(dst []byte) []byte {
	id, place := g.people, places[g.random.IntN(len(places))]
	g.people++
	return fmt.Appendf(dst, `{"id":%d,"name":"%s %s","email":"%s@example.com","card":"%016d","city":%q,"state":%q,"joined_at":%q,"extra":"%s"}`+"\n",
		id, names[g.random.IntN(len(names))], g.letters(7), g.letters(8), g.random.Int64N(1e16), place[0], place[1], g.after(0), g.letters(120))
}

func (g *Generator) appendAuction(dst []byte) []byte {
	// On average an auction lasts as long as it takes bids.
	const lifetime = openAuctions * round / auctionsInRound
	id, initial := g.auctions, g.price()
	g.auctions++
	return fmt.Appendf(dst, `{"id":%d,"item":"%s","description":"%s","initial_bid":%d,"reserve":%d,"opened_at":%q,"expires_at":%q,`+
		`"seller":%d,"category":%d,"extra":"%s"}`+"\n", id, g.letters(15), g.letters(80), initial, initial+g.price(),
		g.after(0), g.after(1+g.random.IntN(2*lifetime)), g.pick(g.people, activePeople, 0.75), 10+g.random.IntN(5), g.letters(350))
}

func (g *Generator) appendBid(dst []byte) []byte {
	channel, query := partners[g.random.IntN(len(partners))], ""
	if g.random.IntN(2) == 0 {
		number := g.random.IntN(10_000)
		channel = fmt.Sprint("channel-", number)
		if number%10 != 0 {
			query = fmt.Sprint("&channel_id=", number)
		}
	}
	return fmt.Appendf(dst, `{"id":%d,"auction":%d,"bidder":%d,"price":%d,"channel":%q,"url":"https://example.com/%s/%s/%s/item?page=1%s","placed_at":%q,"extra":"%s"}`+"\n",
		g.events, g.pick(g.auctions, openAuctions, 0.5), g.pick(g.people, activePeople, 0.75), g.price(), channel,
		g.letters(4), g.letters(4), g.letters(4), query, g.after(0), g.letters(20))
}

// pick returns one of the newest ids below count. A share of the picks is the hot id, which moves on with every hundredth.
func (g *Generator) pick(count, newest int, hotShare float64) int {
	if g.random.Float64() < hotShare {
		return (count - 1) / 100 * 100
	}
	return count - 1 - g.random.IntN(min(count, newest))
}

// price is in cents, from one dollar to a million, and as often in one power of ten as in another.
func (g *Generator) price() int64 { return int64(100 * math.Pow(10, 6*g.random.Float64())) }

// after returns the time of an event that many from now.
func (g *Generator) after(events int) string {
	return opening.Add(time.Duration(g.events+events) * pace).Format("2006-01-02T15:04:05.000")
}

func (g *Generator) letters(n int) []byte {
	text := make([]byte, n)
	for i := range text {
		text[i] = byte('a' + g.random.IntN(26))
	}
	return text
}
