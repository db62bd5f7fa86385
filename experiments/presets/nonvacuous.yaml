name: nonvacuous
description: >-
  A bound on the true robust error of an MNIST network, from the training set alone:
  certified training of a prior, and one network drawn from a PAC-Bayes posterior around it. Its grid of σ is the
  second of two that were tried, so it takes half of δ = 0.05: quote its bounds at 95%.
data: mnist
images: {whole: true, whole_test: true}

substitutes: wong-kolter
training: {objective: ibp}

# Training takes a wider budget than is certified. For 0.3: --set attacks.eps=0.4 --set certify.eps=0.3
attacks: {name: pgd, norm: linf, eps: 0.2}
certify: {norm: linf, eps: 0.1, delta: 0.025, pac_bayes: true}

bounds: true
