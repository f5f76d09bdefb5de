// Sphinx's own weights, and a bonus for the pages that a newcomer is most likely to want.
var Scorer = {
  score: ([page, , , , score]) => score + (/how-to|tutorial/.test(page) ? 4 : 0),
  objNameMatch: 11,
  objPartialMatch: 6,
  objPrio: { 0: 15, 1: 5, 2: -5 },
  objPrioDefault: 0,
  title: 15,
  partialTitle: 7,
  term: 5,
  partialTerm: 2,
};
